"""`treeward reap --shell`: the code that a shell suite evaluates, and the program that this code calls."""

import os
import shlex
import shutil
from contextlib import suppress

from treeward import text
from treeward.errors import ProcessUnknown, TreewardError
from treeward.process import table, terminate
from treeward.process.entry import Process
from treeward.process.watch import Watch
from treeward.reaper import helper, marks, signals

# The watcher ends the leaks however the shell ends. The trap only does so earlier, before the shell exits,
# so we set none if the suite has its own. Traps are listed to a file because dash hides them from $(...).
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
_FREEZE_ROUNDS = 20


class Registry:
    """The processes that a suite has registered, in a file of `pid start` lines.

    The file stays open, so that we can still read it if the suite deletes its temporary directory.
    """

    def __init__(self, path: str, mark: int, shell: Process | None = None) -> None:
        self._mark = mark
        self._seen: set[Process] = set()
        flags = os.O_RDWR | os.O_APPEND | (os.O_CREAT | os.O_EXCL if shell else 0)
        self._descriptor = os.open(path, flags, 0o600)
        if shell:
            self._append(shell)

    def add(self, pid: int) -> None:
        """A process that has already gone is no error."""
        process = table.read(pid)
        if process is None:
            return
        shell = self._entries()[0]
        # Descent is proof even if the clock has been set back.
        later = process.start >= shell.start or shell in table.lineage(pid)
        if not later or process in table.lineage(shell.pid):
            raise TreewardError(f"{process} was not started by this shell, so it is left alone")
        self._append(process)
        self.follow()

    def follow(self) -> bool:
        """Record and mark the current descendants. True if later ones will inherit the mark."""
        family = self._family()
        marked = [marks.put(process.pid, self._mark) for process in family if _is_proved(process)]
        return all(marked) and marks.read(os.getpid()) is not None

    def end(self) -> terminate.Outcome:
        """Sends KILL without TERM, because a process could answer TERM by starting a replacement."""
        return terminate.end_all(self._frozen_family, grace=0)

    def _frozen_family(self) -> list[Process]:
        """Stop and list the processes, so that none can fork between our last look and its death."""
        frozen: dict[Process, None] = {}
        for _ in range(_FREEZE_ROUNDS):
            running = [process for process in self._family() if process not in frozen]
            if not running:
                break
            for process in running:
                table.send(process, signals.STOP)
                frozen[process] = None
        return list(frozen)

    def _family(self) -> list[Process]:
        shell, *registered = self._entries()
        known = self._seen.union(registered)
        try:
            everyone = table.snapshot()
        except ProcessUnknown:
            return list(filter(_is_proved, known))
        recent = (process for process in everyone if process.start >= shell.start)
        roots = known.union(process for process in recent if marks.read(process.pid) == self._mark)
        family = [each for each in table.with_descendants(roots, everyone) if each.pid != os.getpid()]
        self._seen.update(family)
        return family

    def _append(self, process: Process) -> None:
        os.write(self._descriptor, f"{process.pid} {process.start}\n".encode())

    def _entries(self) -> list[Process]:
        """The shell, then what it registered."""
        lines = os.pread(self._descriptor, os.fstat(self._descriptor).st_size, 0).split(b"\n")[:-1]
        return [Process.named(*map(int, line.split())) for line in lines]


def shell_code() -> str:
    temporary = os.path.abspath(os.environ.get("TMPDIR") or "/tmp")
    folder = os.path.join(temporary, f"treeward-{os.urandom(8).hex()}")
    # text.command writes $'...', which dash cannot read.
    call = shlex.join(helper.command(__name__, folder, new_mark()))
    return _CODE.format(helper=call, traps=shlex.quote(os.path.join(folder, "traps")))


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
        with suppress(OSError):  # the terminal may have closed
            os.write(2, os.fsencode(f"treeward_reap: {text.printable(text.failure(error))}\n"))
        return 1


def _add(registry: Registry, words: tuple[str, ...]) -> int:
    pids = [int(word) for word in words if word.isascii() and word.isdigit() and len(word) < 10 and int(word)]
    for pid in pids:
        registry.add(pid)
    if not words or len(pids) < len(words):
        given = text.command(*words) or "none"
        raise TreewardError(f"expected pids, as in `treeward_reap $!`, but got: {given}")
    return 0


def _end(registry: Registry) -> int:
    if survivors := registry.end().survivors:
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
        shutil.rmtree(folder, ignore_errors=True)


def new_mark() -> int:
    return int.from_bytes(os.urandom(8)) >> (64 - marks.BITS) | 1 << (marks.BITS - 1)


def _is_proved(process: Process) -> bool:
    return table.read_if_possible(process.pid) == process
