"""A jj repository: its remotes, bookmarks and the workspaces that are slots."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

from treeward import files, text
from treeward.errors import TreewardError
from treeward.vcs import durable, markers, trees
from treeward.vcs.git import branch_names, merged
from treeward.vcs.git.command import Git
from treeward.vcs.git.remotes import Remotes, Settings
from treeward.vcs.git.repository import GitRepository
from treeward.vcs.git.state.status import ignored_and_listed
from treeward.vcs.jj import bookmarks, changes, disk, rescue, workspace
from treeward.vcs.jj.checkout import JjCheckout, Remains
from treeward.vcs.jj.command import commits, quoted
from treeward.vcs.jj.store import Store
from treeward.vcs.protocol import Base, Damaged, Registration, Repository


class JjRepository(Repository):
    flavor = "jj"
    fetch_timeout = 0.0  # a workspace fetches nothing by itself

    def __init__(self, store: str) -> None:
        self._store = Store(store)
        self._jj = self._store.reader
        self._backing = GitRepository(self._store.git_dir, None)
        self._registry = f"{self._store.own}/workspaces"
        self.store = store
        self.git_dir = self._store.git_dir
        self.root: str | None = self._store.main

    @classmethod
    def discover(cls, workspace_root: str) -> "JjRepository":
        place = f"{workspace_root}/.jj/repo"
        return cls(markers.read_path(place) or files.real_path(place))

    def remote(self, preferred: str) -> str:
        return self._backing.remote(preferred)

    def git_settings(self) -> Settings:
        return self._backing.git_settings()

    def fetch(self, remote: str, timeout: float) -> None:
        """git does the slow part, because operations made during a `jj git fetch` would fork jj's log."""
        jj, git_dir = self._store.writer, self._store.git_dir
        remotes = Remotes(Git(self._store.main, git_dir), git_dir)  # a relative URL starts from there
        remotes.fetch(remote, timeout, "--prune")
        before = jj.ids("remote_bookmarks()")
        if self._store.may_import():
            jj.record("git", "import")
        else:
            chosen = f"--remote=exact:{quoted(remote)}"
            jj.record("git", "fetch", chosen, foreign=True, **remotes.limits(timeout))
        # jj would now drop some commits. Abandon only those that nothing builds on.
        gone = set(before).difference(jj.ids("remote_bookmarks()"))
        if gone and jj.setting("git.abandon-unreachable-commits").output().strip() == b"true":
            changes.abandon_unused(jj, f"remote_bookmarks()..{commits(gone)}")

    def base(self, name: str, remote: str) -> Base:
        if not name:
            name, tips = bookmarks.default(self._jj, remote)
        elif not (tips := bookmarks.tips(self._jj, name, remote)):
            where = f"here or on {remote}" if remote else "here"
            raise TreewardError(f"base branch {name!r} does not exist {where}; give a plain bookmark name")
        return Base(name, self._backing.newer_tip(tips))

    def is_pushed_or_merged(self, head: str, base: str, remote: str) -> bool:
        tips = bookmarks.tips(self._jj, base, remote) or bookmarks.default(self._jj, remote).tips
        return merged.is_pushed_or_merged(self._store.git, self._store.git_dir, head, tips)

    def is_merged(self, head: str, tips: list[str], begins: Sequence[str] = ()) -> bool:
        return self._backing.is_merged(head, tips, begins)

    def commits_ahead(self, head: str, base: str) -> int:
        return self._backing.commits_ahead(head, base)

    def find_branch(self, name: str, remote: str) -> str:
        branch_names.require_valid(self._store.git, name)  # a name that git refuses could never be pushed
        if not name.isprintable():
            raise TreewardError(f"{name!r} is not a valid branch name")
        local = bookmarks.position(self._jj, name, "")
        if not local:
            self._backing.find_branch(name, "")  # refuses a name that git would misread
            meant, at, source = name.rpartition("@")
            if at and meant and source in ("git", *Remotes(self._store.git, self._store.git_dir).names()):
                advice = f"give the bookmark's own name: {text.command(meant)}"
                raise TreewardError(f"jj would confuse a bookmark named {name!r} with a remote's; {advice}")
        return local or (bookmarks.position(self._jj, name, remote) if remote else "")

    def drop_branch(self, name: str, commit: str) -> None:
        if bookmarks.position(self._jj, name, "") == commit and not self.branch_checkout(name):
            self._store.writer.record("bookmark", "forget", f"exact:{quoted(name)}")

    def branch_checkout(self, name: str) -> str:
        return next((each.path for each in self.registrations() if workspace.branch(each.path) == name), "")

    def new_worktree_id(self, token: str) -> str:
        return f"treeward-{token}"

    def _entry(self, worktree_id: str) -> str:
        """The file that holds a workspace's path and slot, neither of which jj can be asked for."""
        if worktree_id in ("", ".", "..") or "/" in worktree_id:
            raise Damaged(f"its record names no workspace: {worktree_id!r}")
        return f"{self._registry}/{worktree_id}"

    def _registration(self, worktree_id: str) -> Registration | None:
        path, found, slot = os.fsdecode(files.read_bytes(self._entry(worktree_id)) or b"").partition("\0")
        return Registration(worktree_id, path, slot) if found else None

    def _enter(self, path: str, worktree_id: str, slot: str) -> None:
        markers.mark(f"{path}/.jj", slot)
        os.makedirs(self._registry, exist_ok=True)
        files.replace_file(self._entry(worktree_id), os.fsencode(f"{path}\0{slot}"))

    def register(self, path: str, worktree_id: str, slot: str, commit: str) -> None:
        flags = (f"--name={worktree_id}", "--revision=root()", "--sparse-patterns=full")
        self._store.writer.record("workspace", "add", *flags, path, touch=True)
        durable.settle(self._store.git_dir)
        durable.sync_all([*durable.unwritten(path), os.path.dirname(path)])
        self._enter(path, worktree_id, slot)

    def unregister(self, path: str, worktree_id: str) -> None:
        entry, jj = self._entry(worktree_id), self._store.writer
        for current in changes.read(jj, _working_copy(worktree_id)):
            jj.record("workspace", "forget", worktree_id)
            if not current.described and rescue.is_pinned(self._store, current.commit):
                changes.abandon_each(jj, [current.commit])
        if workspace.is_unborn(path, worktree_id):
            trees.remove(path)
        files.remove_file(entry)

    def registrations(self, known: Iterable[str] = ()) -> list[Registration]:
        names = sorted(set(files.names_in(self._registry)).difference(known))
        return [found for name in names if ".tmp-" not in name and (found := self._registration(name))]

    def relink(self, path: str, worktree_id: str, slot: str) -> None:
        self._enter(path, worktree_id, slot)
        files.replace_file(f"{path}/.jj/repo", os.fsencode(self.store))

    def checkout(self, path: str, worktree_id: str) -> JjCheckout:
        registration = self._registration(worktree_id)
        if files.has_symlink(path):
            raise Damaged("a symlink has taken the place of its directory")
        if not files.is_directory(f"{path}/.jj") or markers.read_path(f"{path}/.jj/repo") != self.store:
            raise Damaged("its .jj directory is missing or names another repository")
        slot = markers.read_path(f"{path}/.jj/{markers.SLOT_MARKER}")
        if registration != Registration(worktree_id, path, slot):
            raise Damaged("it is not the workspace that was registered for this slot")
        return JjCheckout(self._store, path)

    def remains(self, worktree_id: str, empty: str) -> JjCheckout | None:
        found = changes.read(self._jj, _working_copy(worktree_id))
        return Remains(self._store, empty, found[0]) if found else None

    def seed_paths(self, manifest: bytes) -> list[str]:
        commit = next(iter(self._jj.ids("present(@)")), "") or self.base("", "").commit
        with disk.view(self._store.main, self._store.git_dir, commit) as view:
            return ignored_and_listed(view.git, manifest)

    def recover(self, state: Any, directory: str) -> tuple[str, str]:
        return rescue.recover(self._store, state, directory), rescue.SavedChange(**state).branch

    def unpin(self, *rescue_ids: str) -> None:
        self._backing.unpin(*rescue_ids)


def _working_copy(worktree_id: str) -> str:
    return f"present({quoted(worktree_id)}@)"
