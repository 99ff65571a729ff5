"""A command such as `git stash && make test; git stash pop` has the stash to itself while it runs.

Its pop was judged before it began, so it would take an entry that another worktree pushed meanwhile.
Hosts do not all say when a command ends, so that is read from the process table.
"""

import os
import time
from contextlib import suppress
from zlib import crc32

from treeward import files, writers
from treeward.errors import TreewardError
from treeward.guard.shared.scene import describe
from treeward.process import table
from treeward.vcs import layout, markers
from treeward.vcs.sharing.stash import Stash

_TO_START = 5.0  # seconds between the guard's answer and the command's start
_FORGOTTEN_AFTER = 86400.0
_SHELLS = ("bash", "zsh", "sh", "dash")


def claim(root: str, *, pushes: bool) -> None:
    """Note that a command in `root` is about to take an entry by its position."""
    os.makedirs(_directory(), 0o700, exist_ok=True)
    for name in files.names_in(_directory()):
        if time.time() - _changed(path := f"{_directory()}/{name}") > _FORGOTTEN_AFTER:
            files.remove_file(path)
    with open(_claim_of(root), "w") as file:
        file.write("pushes" if pushes else "")


def require_free(root: str, stash: Stash) -> None:
    for other in layout.worktrees_of(root):
        if other != root and _is_about_to_pop(other, stash):
            branch = f"set-aside-{os.urandom(3).hex()}"
            raise TreewardError(
                f"all worktrees share one stash, and a command in {describe(other)} is about to pop it, so "
                "that would get this session's entry. Try again when it has finished, or use a branch.\n"
                f'To set aside all changes to tracked files: git branch {branch} "$(git stash create)" && '
                "git reset -q --hard --no-recurse-submodules\n"
                f"To get them back: git stash apply --index {branch} && git branch -D {branch}"
            )


def _is_about_to_pop(root: str, stash: Stash) -> bool:
    if not (claimed := _changed(path := _claim_of(root))):
        return False
    # `git stash` resets the worktree, which rewrites this file.
    has_begun = _changed(f"{markers.git_dir_of(root) or layout.store_of(root)}/ORIG_HEAD") >= claimed
    will_push = bool(files.read_bytes(path)) and not has_begun
    if will_push and time.time() - claimed < _TO_START:
        return True
    if not (will_push or any(root in stash.makers(each) for each in stash.entries[:1])):
        return False
    return any(each.name in _SHELLS and _takes_from_stash(each.pid, root) for each in table.snapshot())


def _takes_from_stash(pid: int, root: str) -> bool:
    line = " ".join(table.arguments(pid))
    if not any(f"stash {verb}" in line for verb in ("pop", "apply", "drop")):
        return False
    return layout.root_of(table.directory(pid) or "/") == root or f"{root} " in line


def _directory() -> str:
    return f"{writers.state_directory()}/stash"


def _claim_of(root: str) -> str:
    return f"{_directory()}/{crc32(os.fsencode(root)):08x}"


def _changed(path: str) -> float:
    with suppress(OSError):
        return os.stat(path).st_mtime
    return 0
