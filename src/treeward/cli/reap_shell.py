"""`treeward reap --shell`: the shell code, and the helper that its functions call."""

import os

from treeward import text
from treeward.cli import output
from treeward.errors import ProcessUnknown, TreewardError
from treeward.process import table
from treeward.process.watch import Watch
from treeward.reaper import helper
from treeward.reaper.shell_suite import Registry, new_mark

# The watcher clears up however the shell ends. The trap only makes that happen before the shell has
# exited, so it gives way to the suite's own. Traps are listed to a file because dash hides them from $(...).
# The redirections around `end` keep its messages and drop bash's "Killed" notices.
_CODE = """\
_treeward() {{ {helper} "$@"; }}
treeward_reap() {{ _treeward add "$@"; }}
treeward_reap_now() {{ {{ (_treeward end 2>&9); }} 9>&2 2>/dev/null; }}
_treeward_has_exit_trap() {{
    [ -z "${{ZSH_VERSION-}}" ] && trap >{traps} || return 0
    while read -r _treeward_line; do
        case $_treeward_line in *" EXIT" | *" 0") return 0 ;; esac
    done <{traps}
    return 1
}}
_treeward watch && {{ _treeward_has_exit_trap || trap 'treeward_reap_now || :' EXIT; }}
"""
_FOLLOW_INTERVAL = 0.5


def print_code() -> int:
    import shlex  # not text.command, whose $'...' is unknown to dash

    folder = os.path.join(
        os.path.abspath(os.environ.get("TMPDIR") or "/tmp"), f"treeward-{os.urandom(8).hex()}"
    )
    call = shlex.join(helper.command(__name__, folder, new_mark()))
    os.write(1, os.fsencode(_CODE.format(helper=call, traps=shlex.quote(os.path.join(folder, "traps")))))
    return 0


def main(folder: str, mark: str, action: str, *words: str) -> int:
    path = os.path.join(folder, "registered")
    try:
        if action == "watch":
            return _watch(folder, path, int(mark))
        if action == "add":
            return _add(Registry(path, int(mark)), words)
        return _end(Registry(path, int(mark)))
    except KeyboardInterrupt:
        return 130
    except (TreewardError, OSError) as error:
        output.say(f"treeward_reap: {text.failure(error)}")
        return 1


def _add(registry: Registry, words: tuple[str, ...]) -> int:
    pids = [int(word) for word in words if word.isascii() and word.isdigit() and len(word) < 10 and int(word)]
    for pid in pids:
        registry.add(pid)
    if not words or len(pids) < len(words):
        raise TreewardError(
            f"expected pids, as in `treeward_reap $!`, but got: {text.command(*words) or 'none'}"
        )
    return 0


def _end(registry: Registry) -> int:
    survivors = registry.end().survivors
    if survivors:
        raise TreewardError(f"could not end {', '.join(map(str, survivors))}")
    return 0


def _watch(folder: str, path: str, mark: int) -> int:
    table.place()  # refuses a /proc that shows another namespace's numbers
    shell = table.read(os.getppid())
    if shell is None:
        raise ProcessUnknown("cannot find the shell in the process table")
    # Only stdout and stderr stay open, so that whoever reads the suite's output waits for the teardown.
    os.closerange(3, 256)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.mkdir(folder, 0o700)
    registry = Registry(path, mark, shell)
    if helper.detach():
        return 0
    try:
        watch = Watch(shell)
        # Without marks, a descendant can be traced only if it is seen before its parent dies.
        while not watch.wait(None if registry.follow() else _FOLLOW_INTERVAL):
            pass
        return _end(registry)
    finally:
        import shutil

        shutil.rmtree(folder, ignore_errors=True)
