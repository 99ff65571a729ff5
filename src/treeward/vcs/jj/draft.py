"""Rebasing, squashing, merging and pushing with jj's own commands, in operations that nobody else sees.

A `jj rebase` also moves every descendant, which would make other workspaces stale, and a failed check could
not take that back. So it runs on a draft of the operation log, and only the commits that it makes are kept.
"""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from treeward.errors import VcsError
from treeward.vcs import durable
from treeward.vcs.branches import Conflict, Destination, Plan, Refused, Style
from treeward.vcs.git.remotes import await_remote
from treeward.vcs.jj import changes, workspace
from treeward.vcs.jj.command import commits, quoted
from treeward.vcs.jj.store import Store
from treeward.vcs.runner import has_terminal


@contextmanager
def of(store: Store, path: str) -> Iterator["Draft"]:
    """With the settings of the workspace at `path`."""
    places = (
        store.jj(path).run("config", "path", f"--{each}")
        for each in workspace.settings_levels(path, store.path)
    )
    settings_files = list(filter(os.path.exists, (os.fsdecode(each).removesuffix("\n") for each in places)))
    os.makedirs(store.own, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="draft-", dir=store.own) as root:
        workspace.make_draft(root, store.path)
        yield Draft(store, root, settings_files)
    durable.settle(store.git_dir)


class Draft:
    def __init__(self, store: Store, root: str, settings_files: list[str]) -> None:
        self._jj = store.jj(root)
        self._flags = ["--ignore-immutable", *(f"--config-file={each}" for each in settings_files)]

    def rewrite(self, plan: Plan, message: str, *, signed: bool) -> str:
        own, onto = plan.own, commits([plan.onto])
        result = commits([own.head])
        if plan.style == Style.SQUASH:
            first, *rest = own.commits
            words = (
                each.description.strip() for each in reversed(changes.read(self._jj, commits(own.commits)))
            )
            message = message or "\n\n".join(filter(None, words))
            (mark,) = self._marks([first])
            if rest:
                self._run("squash", "--from", commits(rest), "--into", mark, f"--message={message}")
            else:
                self._run("describe", mark, f"--message={message}")
            result = self._rebase(mark, mark, onto)
        elif plan.picks and plan.picks == list(own.commits):
            result = self._rebase(commits(plan.picks), self._marks([own.head])[0], onto)
        elif plan.picks is not None:
            result = onto
            for mark in self._marks(plan.picks):
                result = self._rebase(mark, mark, result)
        if plan.style == Style.MERGE and self._jj.ids(result) != [plan.onto]:
            self._run("new", onto, result, f"--message={message}")
            result = "@"
        if signed:
            self._run("sign", "-r", f"({onto}..{result}) & mine() ~ signed()")
        made = changes.read(self._jj, f"{onto}..{result}")
        if conflicts := sorted({path for each in made for path in each.conflicts}):
            raise Conflict(conflicts)
        return self._jj.ids(result)[0]

    def _marks(self, chosen: list[str]) -> list[str]:
        """A bookmark for each, which follows its commit through every rewrite."""
        marks = [quoted(f"treeward-{commit}") for commit in chosen]
        for mark, commit in zip(marks, chosen, strict=True):
            self._run("bookmark", "set", "-r", commits([commit]), mark)
        return marks

    def _rebase(self, revisions: str, last: str, onto: str) -> str:
        """Returns a revset for the result."""
        self._run("rebase", "--skip-emptied", "-r", revisions, "--onto", onto)
        return last

    def push(self, to: Destination, commit: str, timeout: float, limits: dict[str, Any]) -> None:
        name, remote = quoted(to.ref.removeprefix("refs/heads/")), f"exact:{quoted(to.remote)}"
        if self._jj.ids(f"remote_bookmarks(exact:{name}, {remote}) ~ ::{commits([commit])}"):
            raise VcsError("it has commits that the base lacks")  # which jj would overwrite
        self._run("bookmark", "set", "--allow-backwards", "-r", commits([commit]), name)
        self._run("bookmark", "track", f"exact:{name}", f"--remote={remote}")
        push = ("git", "push", f"--remote={to.remote}", f"--bookmark=exact:{name}", *self._flags)
        # Signing now would push other commits than those that were checked.
        await_remote(
            self._jj.start(*push, settings=["git.sign-on-push=false"], foreign=True, **limits), timeout
        )

    def _run(self, *arguments: str) -> None:
        call = self._jj.start(*arguments, *self._flags, settings=(), foreign=True, terminal=has_terminal())
        try:
            call.output()
        except VcsError as error:
            raise Refused(f"jj {arguments[0]} failed: {call.errors or error}") from None
