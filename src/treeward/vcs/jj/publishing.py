"""Pushing a task's bookmark, with jj's own push. Remotes and commits are those of the git behind it."""

import os
from collections.abc import Mapping

from treeward.errors import VcsError
from treeward.vcs.branches import Destination
from treeward.vcs.git.tasks.publishing import GitPublisher
from treeward.vcs.jj import bookmarks, workspace
from treeward.vcs.jj.command import commits, quoted
from treeward.vcs.jj.store import Store
from treeward.vcs.publishing import Push

# As the user has them, but for this: updating a stale workspace could hide somebody's edits.
_SETTINGS = ("snapshot.auto-update-stale=false",)


class JjPublisher(GitPublisher):
    def __init__(self, store: str) -> None:
        self._store = Store(store)
        super().__init__(self._store.main, self._store.git_dir)

    def branch_in(self, path: str) -> str:
        return workspace.branch(path)

    def destination(self, branch: str, usual_remote: str) -> Destination:
        chosen = os.fsdecode(self._store.reader.setting("git.push").output()).strip()
        usual = chosen or ("origin" if "origin" in self.remotes() else usual_remote)
        tracked = self.followed(branch)
        return Destination(tracked[0] if tracked and usual not in tracked else usual, f"refs/heads/{branch}")

    def followed(self, branch: str) -> list[str]:
        return bookmarks.tracked_remotes(self._store.reader, branch)

    def follow(self, branch: str, to: Destination, *, push: bool = False) -> None:
        if branch == to.branch:  # a bookmark can track only its namesakes
            name, remote = quoted(branch), quoted(to.remote)
            self._store.writer.record("bookmark", "track", f"exact:{name}", f"--remote=exact:{remote}")

    def user(self, path: str) -> str:
        return os.fsdecode(self._store.jj(path).setting("user.email").output()).strip()

    def push(self, push: Push, timeout: float, environment: Mapping[str, str]) -> str:
        jj, name, to = self._store.jj(push.path), quoted(push.branch), push.to
        move = ("bookmark", "set", "--allow-backwards", "-r", commits([push.commit]), name)
        self._store.writer.record(*move)
        if push.branch != to.branch:  # jj cannot push a bookmark under another name
            said = self._push(self._git, push, timeout)
            if self._store.may_import():
                self._store.writer.record("git", "import")
            return said
        self.follow(push.branch, to)
        self._store.writer.record(*move)  # tracking has merged the remote's into it
        # jj replaces whatever it has last fetched. From here on, a fetch would show in the local bookmark.
        if bookmarks.sides(jj, push.branch, to.remote).remote != push.expected:
            raise VcsError("it has just moved; try again")
        arguments = ("git", "push", f"--remote={to.remote}", f"--bookmark=exact:{name}")
        try:
            return jj.record(
                *arguments, touch=True, settings=_SETTINGS, quiet=False, foreign=True, **self._limits(timeout)
            )
        except VcsError as error:
            self._require_arrived(push, timeout, error)
        return ""
