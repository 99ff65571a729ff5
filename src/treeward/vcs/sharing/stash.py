"""Which worktree made an entry of the stash. git records only the branch, so the rest is read from traces."""

import os
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from treeward import files
from treeward.vcs import layout, markers
from treeward.vcs.git import queries
from treeward.vcs.git.command import Git
from treeward.vcs.sharing import TIMEOUT

_MOMENT = 5.0  # seconds within which `git stash` has put its files back
_MOST_PATHS = 200


class Entry(NamedTuple):
    name: str
    commit: str
    base: str
    untracked: str  # the commit with its untracked files, or ""
    time: int
    subject: str

    @property
    def branch(self) -> str:
        """Empty if HEAD was detached."""
        name = self.subject.partition(":")[0].removeprefix("WIP on ").removeprefix("On ")
        return "" if " " in name else name


class _Move(NamedTuple):
    time: int
    commit: str
    message: str


class Worktree:
    def __init__(self, root: str) -> None:
        self.root = root
        self.git = Git(root).within(TIMEOUT)

    @cached_property
    def _moves(self) -> list[_Move]:
        """The moves of HEAD, newest first."""
        lines = self.git.lines(
            "log",
            "-g",
            "-n1000",
            "--no-show-signature",
            "--date=unix",
            "--format=%gd %H %gs",
            "HEAD",
            "--",
            ok=(0, 128),
        )
        rows = (line.split(" ", 2) for line in lines)
        return [_Move(int(when.partition("{")[2][:-1]), commit, message) for when, commit, message in rows]

    def was_on(self, branch: str, time: int, now_on_it: bool) -> bool:
        for when, _, message in reversed(self._moves):
            words = message.split(" ")
            leaves = message.startswith(("checkout: moving from ", "Branch: renamed "))
            if leaves and when >= time:
                left = words[3] if words[0] == "checkout:" else words[2].removeprefix("refs/heads/")
                if left == branch or when > time:  # within one second, the order is not known
                    return left == branch
        return now_on_it

    def was_at(self, commit: str, time: int) -> bool:
        before = [move.commit for move in self._moves if move.time < time][:1]
        during = [move.commit for move in self._moves if move.time == time]
        return not before or commit in (*before, *during)

    def has_changes(self, paths: list[str], untracked: bool) -> bool:
        mode = f"--untracked-files={'normal' if untracked else 'no'}"
        flags = ("--porcelain", "--ignore-submodules", mode)
        return bool(self.git.run("--no-optional-locks", "status", *flags, "--", *paths, ok=(0, 128)))


class Stash:
    def __init__(self, root: str) -> None:
        self._store = layout.store_of(root)
        self._own = Worktree(root)
        others = (each for each in layout.worktrees_of(root) if each != root and layout.root_of(each) == each)
        self._worktrees = [self._own, *map(Worktree, others)]

    @cached_property
    def entries(self) -> list[Entry]:
        """Newest first."""
        lines = self._own.git.lines("stash", "list", "--no-show-signature", "--format=%H%x00%P%x00%ct%x00%s")
        rows = (line.split("\0") for line in lines)
        return [
            Entry(
                f"stash@{{{at}}}",
                commit,
                parents.partition(" ")[0],
                "".join(parents.split()[2:3]),
                int(time),
                subject,
            )
            for at, (commit, parents, time, subject) in enumerate(rows)
        ]

    def named(self, name: str) -> Entry | None:
        commit = self._own.git.resolve(name)
        return next((each for each in self.entries if each.commit == commit), None)

    def makers(self, entry: Entry) -> list[str]:
        """The worktrees that may have made it: none if that one is gone, and several if the traces agree."""
        if entry.branch:
            standing = self._standing.get(f"refs/heads/{entry.branch}")
            for each in sorted(self._worktrees, key=lambda each: each.root != standing):
                if each.was_on(entry.branch, entry.time, each.root == standing):
                    return [each.root]
        # Stashing rewrites each file that it saves, so in its own worktree none is older than the entry.
        made, paths = self._made_at(entry), self._paths(entry)
        delays = {}
        for each in self._worktrees:
            changes = [_last_change(each.root, path) - made for path in paths]
            if min(changes, default=0) >= 0 and each.was_at(entry.base, entry.time):
                reset = _last_change(markers.git_dir_of(each.root) or self._store, "ORIG_HEAD", parents=False)
                delays[each.root] = min(
                    [*changes, *([reset - made] if reset >= made else [])], default=_MOMENT
                )
        first = min(delays.values(), default=0)
        return [root for root, delay in delays.items() if delay == first or first >= _MOMENT]

    @cached_property
    def _standing(self) -> dict[str, str]:
        """The worktree that has each branch's ref checked out."""
        return {each.ref: files.real_path(each.path) for each in queries.worktrees(self._own.git) if each.ref}

    def _made_at(self, entry: Entry) -> float:
        """A commit's time is in whole seconds. Its file, until git packs it, tells more."""
        with suppress(OSError):
            written = os.stat(f"{self._store}/objects/{entry.commit[:2]}/{entry.commit[2:]}").st_mtime
            if -1 < written - entry.time < _MOMENT:
                return written
        return entry.time

    def _paths(self, entry: Entry) -> list[str]:
        git, flags = self._own.git, ("-r", "-z", "--name-only")
        paths = git.fields("diff-tree", *flags, "--ignore-submodules", entry.base, entry.commit)
        # A stash of some paths also records what is staged elsewhere, and leaves those files alone.
        staged = git.fields("diff-tree", *flags, "--ignore-submodules", entry.base, f"{entry.commit}^2")
        new = git.fields("ls-tree", "--full-tree", *flags, entry.untracked) if entry.untracked else []
        return (sorted({*paths, *new}.difference(staged)) or paths)[:_MOST_PATHS]


def _last_change(root: str, path: str, *, parents: bool = True) -> float:
    """When the file last changed, or if it is gone, its nearest directory."""
    while True:
        try:
            return os.lstat(os.path.join(root, path)).st_ctime
        except OSError:
            if not (path and parents):
                return 0
            path = os.path.dirname(path)
