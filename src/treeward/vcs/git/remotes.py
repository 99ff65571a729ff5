"""The git calls that may use the network. Each has a time limit, unless a person can answer its prompts."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

from treeward import text
from treeward.errors import VcsError
from treeward.vcs import durable
from treeward.vcs.git import queries
from treeward.vcs.git.command import Git, split
from treeward.vcs.protocol import Unsuitable
from treeward.vcs.runner import Call, TimedOut, has_terminal

Settings = dict[str, list[str]]

# One call answers these, and what discovery and seeding need to know.
_KEYS = (
    r"core\.(bare|worktree|hookspath)|extensions\.(worktreeconfig|partialclone)"
    r"|remote\..*\.(url|fetch|promisor)|worktree\.includefile|includeif\..*"
)
QUERY = ("config", "-z", "--get-regexp", f"^({_KEYS})$")
# Pruning tags would delete those that the user has yet to push.
FETCH = ("fetch", "--quiet", "--no-write-fetch-head", "--no-recurse-submodules", "--no-prune-tags")
FROM_DISK = ("protocol.file.allow=always",)
# Only its log shows that a remote's branch was force-pushed, and a bare clone or jj's store keeps none.
_LOGGED = ("core.logAllRefUpdates=true",)
FORK_PREFIX = "fork-"  # of a remote that was added for somebody's pull request
_thread = threading.local()


@contextmanager
def unattended() -> Iterator[None]:
    _thread.is_unattended = True
    try:
        yield
    finally:
        _thread.is_unattended = False


def parse(output: bytes) -> Settings:
    settings: Settings = {}
    for key, value in map(queries.parse_setting, split(output)):
        settings.setdefault(key, []).append(value)
    return settings


def is_on(settings: Settings, key: str) -> bool:
    """Whether any level of the configuration turns it on."""
    return any(value.lower() in ("true", "yes", "on", "1") for value in settings.get(key, ()))


def shares_bareness(settings: Settings) -> bool:
    """With settings for each worktree, a shared `core.bare` makes git take a new worktree for bare too."""
    return is_on(settings, "extensions.worktreeconfig") and is_on(settings, "core.bare")


def await_remote(call: Call, timeout: float) -> None:
    """A failure gives only git's words, since the user did not write the command."""
    try:
        call.output()
    except TimedOut:
        raise TimedOut(f"no answer in {timeout:g} s (the limit is fetch_timeout)") from None
    except VcsError:
        raise VcsError(call.errors or f"git exited with status {call.status}") from None


class Remotes:
    def __init__(self, git: Git, store: str) -> None:
        self.store = store
        self.timeout = 120.0
        self.lenders: list[tuple[str, str]] = []  # a submodule's path, and a repository that may have its pin
        self._git = git
        self._failures: dict[str, str] = {}

    @cached_property
    def settings(self) -> Settings:
        return parse(self._git.run(*QUERY, ok=(0, 1)))

    def names(self) -> list[str]:
        urls = (key for key in self.settings if key.startswith("remote.") and key.endswith(".url"))
        return [key.removeprefix("remote.").removesuffix(".url") for key in urls]

    def limits(self, timeout: float | None = None) -> dict[str, Any]:
        if has_terminal() and not getattr(_thread, "is_unattended", False):
            return {"terminal": True}
        return {"timeout": timeout or self.timeout, "tethered": True}

    def checkout_limits(self) -> dict[str, Any]:
        """A partial clone fetches while it checks out, and so may LFS, which has time limits of its own."""
        if self._is_partial():
            return self.limits()
        return {"terminal": True} if os.path.isdir(f"{self.store}/lfs") and has_terminal() else {}

    def bounded(self, git: Git) -> Git:
        """git with a time limit where needed: comparing commits in a partial clone may fetch objects."""
        return git.within(self.timeout if self._is_partial() else None)

    def _is_partial(self) -> bool:
        promised = any(is_on(self.settings, f"remote.{name}.promisor") for name in self.names())
        return promised or "extensions.partialclone" in self.settings

    def fetches_every_branch(self, remote: str) -> bool:
        return any("*" in spec.partition(":")[2] for spec in self._refspecs(remote))

    def _refspecs(self, remote: str) -> list[str]:
        """The refspecs that update remote-tracking refs. Others could overwrite or prune unpushed work.

        A bare clone and a mirror have none.
        """
        specs = self.settings.get(f"remote.{remote}.fetch", [])
        tracking = [spec for spec in specs if spec.partition(":")[2].startswith("refs/remotes/")]
        excluding = [spec for spec in specs if spec.startswith("^")]
        return [*(tracking or [f"+refs/heads/*:refs/remotes/{remote}/*"]), *excluding]

    def fetch(self, remote: str, timeout: float, *flags: str) -> None:
        arguments, specs = [*flags, "--end-of-options", remote], self._refspecs(remote)
        # Pass refspecs only if we must, because git then does not record the remote's default branch.
        if specs != self.settings.get(f"remote.{remote}.fetch"):
            arguments = ["--refmap=", *arguments, *specs]
        began = time.time()
        for pause in (0.05, 0.3, None):
            call = self._git.start(
                *FETCH, *arguments, settings=_LOGGED, foreign=True, hooks=True, **self.limits(timeout)
            )
            try:
                await_remote(call, timeout)
                self._sync_fetched(remote, began - 1)
                return
            except VcsError as error:
                # Status 1 may be a lost race with another fetch or a new worktree. A refused login is 128.
                if pause is None or isinstance(error, TimedOut) or call.status != 1:
                    raise
                time.sleep(pause)

    def learn_default_branch(self, remote: str, timeout: float) -> None:
        """Only a clone notes the remote's default branch, and since git 2.48 a fetch."""
        ref = f"refs/remotes/{remote}/HEAD"
        if os.path.exists(f"{self.store}/{ref}") or not self.fetches_every_branch(remote):
            return
        if not self._git.resolve(ref):
            with suppress(VcsError):  # the remote may have none
                self._git.run(
                    "remote", "set-head", "--auto", "--", remote, foreign=True, **self.limits(timeout)
                )
                self._sync_fetched(remote, time.time() - timeout)

    def _sync_fetched(self, remote: str, since: float) -> None:
        """git has synced the content, but not the renames that release the refs' locks, nor a new HEAD."""
        tracking = f"{self.store}/refs/remotes/{remote}"
        places = [
            f"{tracking}/HEAD",
            *(place for place, _, _ in os.walk(tracking)),
            f"{self.store}/refs/tags",
        ]
        with suppress(FileNotFoundError):  # a gc has packed them
            durable.sync_all(
                each for each in places if os.path.exists(each) and os.stat(each).st_ctime > since
            )

    def obtain_pin(self, git: Git, pin: str, path: str, module: str) -> None:
        """Make sure that the submodule at `path` has the commit. `module` is its place in a git directory."""
        if git.resolve(f"{pin}^{{commit}}"):
            return
        lenders = [place for owner, place in self.lenders if owner == path]
        if module.startswith("modules/"):
            lenders.append(f"{self.store}/{module}")  # the main checkout's
        for lender in lenders:
            if os.path.exists(f"{lender}/HEAD"):
                git.run(*FETCH, "--no-tags", lender, pin, settings=FROM_DISK, ok=range(256))
        if pin not in self._failures and not git.resolve(f"{pin}^{{commit}}"):
            try:
                self._fetch_pin(git, pin)
            except VcsError as error:  # each further slot would wait as long for the same answer
                self._failures[pin] = str(error)
        if not git.resolve(f"{pin}^{{commit}}"):
            cause = self._failures.get(pin, "its remote does not have it")
            what = f"commit {pin[:12]} of the submodule {text.printable(path)}"
            raise Unsuitable(f"cannot fetch {what}: {cause}")

    def _fetch_pin(self, git: Git, pin: str) -> None:
        names = git.lines("remote")
        remote = "origin" if "origin" in names or not names else names[0]
        # Branches first: only what a remote branch reaches counts as pushed.
        for wanted in ((), (pin,)):
            if not git.resolve(f"{pin}^{{commit}}"):
                arguments = (*FETCH, "--end-of-options", remote, *wanted)
                call = git.start(*arguments, foreign=True, ok=range(256), **self.limits())
                await_remote(call, self.timeout)
                if call.status > 1:
                    raise VcsError(call.errors.partition("\n")[0])
