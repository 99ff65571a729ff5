"""Pushing a task's branch, with git's own push."""

from collections.abc import Iterable, Mapping
from itertools import count
from typing import Any

from treeward.errors import VcsError
from treeward.vcs.branches import Destination
from treeward.vcs.git import queries
from treeward.vcs.git.command import Git, joined
from treeward.vcs.git.remotes import FORK_PREFIX, Remotes, await_remote
from treeward.vcs.git.tasks import pushing
from treeward.vcs.publishing import Message, Publisher, Push


class GitPublisher(Publisher):
    def __init__(self, root: str, git_dir: str) -> None:
        self._root = root  # a relative URL starts here
        self._git_dir = git_dir
        self._git = Git(root, git_dir)

    def remotes(self) -> list[str]:
        return Remotes(self._git, self._git_dir).names()

    def urls(self, remote: str, *, push: bool = False) -> list[str]:
        if remote not in self.remotes():  # a branch may name a URL in place of a remote
            return [remote]
        written = (push and self._setting(f"remote.{remote}.pushurl")) or self._setting(
            f"remote.{remote}.url"
        )
        return [written, self._git.line("remote", "get-url", *(["--push"] if push else []), "--", remote)]

    def _setting(self, key: str) -> str:
        return next(iter(self._git.fields("config", "-z", "--get-all", key, ok=(0, 1))), "")

    def chosen_for_gh(self) -> tuple[str, str]:
        marks = queries.settings(self._git, "--get-regexp", r"^remote\..*\.gh-resolved$", ok=(0, 1))
        found = ((key.removeprefix("remote.").rpartition(".")[0], value) for key, value in marks)
        return next(found, ("", ""))

    def add_fork(self, owner: str, url: str) -> str:
        taken = self.remotes()
        names = (f"{FORK_PREFIX}{owner}{f'-{number}' if number > 1 else ''}" for number in count(1))
        name = next(each for each in names if each not in taken)
        self._git.run("remote", "add", "--no-tags", "--", name, url)
        self._git.run("config", "--local", f"remote.{name}.skipFetchAll", "true")
        return name

    def branch_in(self, path: str) -> str:
        return queries.current_branch(Git(path))

    def destination(self, branch: str, usual_remote: str) -> Destination:
        return pushing.destination(
            self._git, branch, "origin" if "origin" in self.remotes() else usual_remote
        )

    def followed(self, branch: str) -> list[str]:
        is_namesake = self._setting(f"branch.{branch}.merge") == f"refs/heads/{branch}"
        return [self._setting(f"branch.{branch}.remote")] if is_namesake else []

    def follow(self, branch: str, to: Destination, *, push: bool = False) -> None:
        if push or not self._setting(f"branch.{branch}.merge"):
            self._git.run("config", "--local", f"branch.{branch}.remote", to.remote)
            self._git.run("config", "--local", f"branch.{branch}.merge", to.ref)
        if push:
            self._git.run("config", "--local", f"branch.{branch}.pushRemote", to.remote)

    def tip_now(self, to: Destination, timeout: float) -> str:
        url = self.urls(to.remote, push=True)[-1]
        # By its name, a remote keeps its other settings.
        place = to.remote if url == self.urls(to.remote)[-1] else url
        return pushing.remote_refs(self._git, place, [to.ref], timeout, self._limits(timeout)).get(to.ref, "")

    def _limits(self, timeout: float) -> dict[str, Any]:
        return Remotes(self._git, self._git_dir).limits(timeout)

    def messages(self, commits: Iterable[str]) -> dict[str, Message]:
        if not (wanted := list(commits)):
            return {}
        shown = ("--no-show-signature", "--no-notes", "-z", "--format=%H%x00%ae%x00%at%x00%s%x00%b")
        fields = self._git.fields("log", "--no-walk=unsorted", *shown, "--stdin", stdin=joined(wanted, "\n"))
        return {fields[at]: Message(*fields[at + 1 : at + 5]) for at in range(0, len(fields), 5)}

    def user(self, path: str) -> str:
        return Git(path).line("var", "GIT_AUTHOR_IDENT", ok=(0, 128)).partition("<")[2].partition(">")[0]

    def push(self, push: Push, timeout: float, environment: Mapping[str, str]) -> str:
        anchors = pushing.anchored(self._git, push.to.remote, self._root)
        return self._push(Git(push.path, settings=anchors, environment=environment), push, timeout)

    def _push(self, git: Git, push: Push, timeout: float) -> str:
        lease = f"--force-with-lease={push.to.ref}:{push.expected}"
        call = pushing.start(
            git, push.to, push.commit, self._limits(timeout), lease, "--no-force-if-includes"
        )
        try:
            await_remote(call, timeout)
        except VcsError as error:
            self._require_arrived(push, timeout, error)
        return call.errors

    def _require_arrived(self, push: Push, timeout: float, error: VcsError) -> None:
        """The connection may have failed after the remote took the commit."""
        try:
            if self.tip_now(push.to, timeout) == push.commit:
                return
        except VcsError:
            pass
        raise error
