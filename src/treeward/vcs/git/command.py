"""Calling git with explicit directories, and with the settings that could change an answer overridden."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from treeward.process import residents
from treeward.vcs import durable
from treeward.vcs.runner import DEADLINE, Call
from treeward.vcs.variables import NO_PROMPTS, NOT_FOR_GIT, environment_without

_SETTINGS = (
    "core.fsmonitor=false",
    "core.ignoreStat=false",
    "core.trustctime=true",
    "core.checkStat=default",
    "i18n.logOutputEncoding=UTF-8",
    "submodule.recurse=false",
    "sparse.expectFilesOutsideOfPatterns=false",
    "gc.auto=0",
    "maintenance.auto=false",
    # One empty ref, object or index in any worktree makes `git gc` or `git fetch` fail in all of them.
    "core.fsync=all",
    "core.fsyncMethod=fsync",  # by default, git on macOS leaves its writes in the drive's cache
)
# These make a ref or an index name objects that somebody else's git may have left unsynced.
_POINTING = ("update-ref", "read-tree")
# Hooks are files, and in newer gits also settings.
_NO_HOOKS = (
    f"core.hooksPath={os.devnull}",
    *(
        f"hook.{event}.enabled=false"
        for event in ("reference-transaction", "post-index-change", "post-checkout")
    ),
)
# glibc would hand zlib's buffers back to the kernel after each object, at eight times the work's own cost.
_KEEP_MEMORY = {"MALLOC_TRIM_THRESHOLD_": str(16 << 20)}
# For the commits that only pin objects. The user may have no identity set, or one that signs.
IDENTITY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "treeward"), ("EMAIL", "treeward@localhost"))
}


class Git:
    """git, aimed at one place. With no `git_dir`, git finds the repository from `directory`."""

    def __init__(
        self,
        directory: str,
        git_dir: str | None = None,
        *,
        work_tree: bool = False,
        settings: Iterable[str] = (),
        environment: Mapping[str, str] = os.environ,
    ) -> None:
        self._settings = (*_SETTINGS, *settings)
        self._git_dir = git_dir
        self._defaults: dict[str, Any] = {}
        self._prefix = ["git", "-C", directory]
        self._prefix += [f"--git-dir={git_dir}"] if git_dir else []
        self._prefix += [f"--work-tree={directory}"] if work_tree else []
        self._environment = environment_without(NOT_FOR_GIT, environment)

    def within(self, timeout: float | None) -> "Git":
        """A copy with a time limit on each call, for calls that may use the network unasked."""
        if timeout is None:
            return self
        limited = self._copy()
        limited._defaults = {"timeout": timeout, "tethered": True}
        return limited

    def writing_to(self, objects: str) -> "Git":
        """A copy that puts new objects into the directory `objects`. It must change no ref."""
        aside = self._copy()
        aside._environment = {**self._environment, **_KEEP_MEMORY, "GIT_OBJECT_DIRECTORY": objects}
        aside._settings = (
            *self._settings,
            "core.fsync=none",
            "core.compression=1",
            f"lfs.storage={objects}/lfs",
        )
        return aside

    def _copy(self) -> "Git":
        other = object.__new__(Git)
        vars(other).update(vars(self))
        return other

    def as_for_the_user(self, *arguments: str) -> tuple[list[str], dict[str, str]]:
        """The command line and environment of a call that the user's own settings should shape."""
        return [*self._prefix, *arguments], self._environment

    def start(
        self,
        *arguments: str,
        settings: Iterable[str] = (),
        variables: Mapping[str, str] | None = None,
        hooks: bool = False,
        index: bool = True,
        **options: Any,
    ) -> Call:
        if self._git_dir and arguments[0] in _POINTING and "GIT_INDEX_FILE" not in (variables or {}):
            durable.settle(self._git_dir)
        mark = [] if options.get("foreign") else residents.worker_settings()
        chosen = (*self._settings, *settings, *(() if hooks else _NO_HOOKS), *mark)
        argv = [*self._prefix, *(word for setting in chosen for word in ("-c", setting)), *arguments]
        environment = {**self._environment, **(variables or {})}
        # Reading the index would be most of the cost of diff-tree.
        if self._git_dir and (arguments[0] == "diff-tree" or not index):
            environment["GIT_INDEX_FILE"] = f"{self._git_dir}/no-index"
        if not options.get("terminal"):
            environment |= NO_PROMPTS
        return Call(argv, ("git", *arguments), environment, **self._defaults | options)

    def run(self, *arguments: str, **options: Any) -> bytes:
        output = self.start(*arguments, **options).output()
        if arguments[0] == "update-ref" or (arguments[0] == "symbolic-ref" and "--quiet" not in arguments):
            self._sync_refs(word for word in arguments if word == "HEAD" or word.startswith("refs/"))
        return output

    def _sync_refs(self, refs: Iterable[str]) -> None:
        """git syncs no symbolic ref, and no rename: a power cut could leave the lock in the ref's place."""
        if self._git_dir and (names := list(refs)):
            store = durable.store_of(self._git_dir)
            own = [f"{self._git_dir}/HEAD", self._git_dir] if "HEAD" in names else []
            shared = [name for name in names if name != "HEAD"]
            tables = (f"{place}/reftable" for place in (self._git_dir, store))
            durable.sync_all([*own, *(durable.directories_to(store, shared) if shared else ()), *tables])

    def line(self, *arguments: str, **options: Any) -> str:
        return os.fsdecode(self.run(*arguments, **options)).removesuffix("\n")

    def lines(self, *arguments: str, **options: Any) -> list[str]:
        return os.fsdecode(self.run(*arguments, **options)).split("\n")[:-1]

    def fields(self, *arguments: str, **options: Any) -> list[str]:
        return split(self.run(*arguments, **options))

    def succeeds(self, *arguments: str, **options: Any) -> bool:
        """For commands that answer yes with 0 and no with 1. Any other status raises."""
        call = self.start(*arguments, ok=(0, 1), **options)
        call.output()
        return call.status == 0

    def resolve(self, name: str) -> str:
        """The object that `name` names, or "" if there is none."""
        return self.line("rev-parse", "--quiet", "--verify", "--end-of-options", name, ok=(0, 1))

    def update_refs(self, orders: Iterable[str]) -> None:
        """Carry out `update-ref --stdin` orders in one durable step, following no symbolic ref."""
        if listed := list(orders):
            self.run("update-ref", "--no-deref", "--stdin", stdin=joined(listed, "\n"))
            self._sync_refs(order.split()[1] for order in listed)

    def flat_tree(self, blobs: Iterable[str]) -> str:
        """A tree that has each blob under its own id. `git mktree` would ignore `core.fsync`."""
        content = b"".join(f"100644 {blob}\0".encode() + bytes.fromhex(blob) for blob in sorted(set(blobs)))
        return self.line("hash-object", "-t", "tree", "-w", "--stdin", stdin=content)

    def commit_tree(self, tree: str, message: str, *parents: str) -> str:
        flags = [word for parent in parents for word in ("-p", parent)]
        return self.line("commit-tree", "--no-gpg-sign", "-m", message, *flags, tree, variables=IDENTITY)


def split(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]


def joined(items: Iterable[str], end: str = "\0") -> bytes:
    return os.fsencode("".join(item + end for item in items))


def run(directory: str, *arguments: str, timeout: float = DEADLINE) -> str:
    """What git prints in `directory`, less the last newline. Raises VcsError if it fails."""
    return Git(directory).line(*arguments, timeout=timeout)
