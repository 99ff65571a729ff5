"""A slot's jj workspace."""

import os
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

from treeward import files
from treeward.vcs import tidying, trees
from treeward.vcs.git import dependents
from treeward.vcs.git.command import joined
from treeward.vcs.git.state.status import ignored_among
from treeward.vcs.jj import as_new, bookmarks, changes, disk, rescue, status, workspace
from treeward.vcs.jj.changes import NAMED, Change
from treeward.vcs.jj.command import commits
from treeward.vcs.jj.status import Detail
from treeward.vcs.jj.store import Store
from treeward.vcs.protocol import Checkout, Inspection, Salvage


class JjCheckout(Checkout):
    def __init__(self, store: Store, path: str) -> None:
        self.path = path
        self._store = store
        self._jj = store.jj(path)

    def inspect(self, *, exclusive: bool) -> Inspection:
        return status.inspect(self._store, self.path, exclusive=exclusive)

    def glance(self) -> Inspection:
        return self.inspect(exclusive=False)

    def _on_disk(self) -> Change:
        seen = changes.parse(status.ask_on_disk(self._jj, self.path).output())
        return (seen or changes.read(self._jj, "@"))[0]

    def loose_paths(self, inspection: Inspection) -> list[str]:
        return inspection.untracked

    def unlisted_paths(self, inspection: Inspection) -> list[str]:
        detail: Detail = inspection.detail
        tracked, submodules = disk.entries(self._store.git, detail.on_disk.commit)
        folders = {
            parent
            for path in {each.rpartition("/")[0] + "/" for each in tracked}
            for parent in trees.parents(path)
        }
        # jj leaves a submodule's directory alone, whatever is put there.
        paths = [*submodules, *(f"{folder}/.git" for folder in folders)]
        return [
            path for path in paths if os.path.lexists(f"{self.path}/{path}") and trees.exists(self.path, path)
        ]

    def untracked_among(self, paths: Iterable[str]) -> list[str]:
        if not (wanted := list(paths)):
            return []
        on_disk = self._on_disk()
        tracked = disk.entries(self._store.git, on_disk.commit).files.union(on_disk.conflicts)
        return [path for path in wanted if path not in tracked]

    def ignored_among(self, paths: Sequence[str]) -> list[str]:
        if not paths:
            return []
        commit = self._on_disk().commit
        # git refuses to answer for a path in a submodule.
        inner = tuple(f"{name}/" for name in disk.entries(self._store.git, commit).submodules)
        with disk.view(self.path, self._store.git_dir, commit) as view:
            return ignored_among(view.git, [path for path in paths if not path.startswith(inner)])

    def committed_among(self, paths: Sequence[str], commits: Sequence[str]) -> set[str]:
        if not paths:
            return set()
        same: set[str] = set()
        for commit in commits:
            with disk.view(self.path, self._store.git_dir, commit) as view:
                found = view.compare()
            listed = disk.entries(self._store.git, commit).files
            same |= listed.intersection(paths).difference(found.edited, found.deleted)
        return same

    def plan(self, inspection: Inspection, target: str | None, known: str) -> Salvage:
        return rescue.plan(self._store, self.path, inspection, target, known)

    def preserve(self, salvage: Salvage, rescue_id: str, directory: str) -> None:
        rescue.preserve(self._store, salvage.state, rescue_id, directory)

    def reset(self, inspection: Inspection, salvage: Salvage, target: str) -> None:
        self.move_to(inspection, target)
        as_new.restore(self._store.git, self.path, inspection, target)

    def move_to(self, inspection: Inspection, target: str) -> None:
        """A reset that leaves the holder's modes and empty folders alone."""
        for path in inspection.leftovers:
            files.remove_file(path)
        if inspection.pristine and inspection.head == target:
            return
        detail: Detail = inspection.detail
        workspace.set_branch(self.path, "")
        if not detail.in_step:
            self._remove_outgoing(detail.on_disk, target)
        self._jj.record("new", commits([target]))
        # A change with a description stays in the log. One without is in the rescue by now.
        nameless = [detail.current.commit] if detail.unfinished and not detail.current.described else []
        changes.abandon_each(self._jj, [*nameless, *detail.blanks])
        if not detail.in_step:
            workspace.forget_files(self.path)
            # jj notes what is missing in a recovery commit. Dropping that has it write just those files.
            self._jj.record("workspace", "update-stale", touch=True)
            self._jj.record("abandon", "--retain-bookmarks", f"({commits([target])} | {NAMED})..@")
        self._jj.update_files()

    def revert(self, inspection: Inspection, paths: Collection[str]) -> None:
        committed = disk.entries(self._store.git, inspection.head).files.intersection(paths)
        with disk.view(self.path, self._store.git_dir, inspection.head) as view:
            view.git.run("checkout-index", "--force", "-z", "--stdin", stdin=joined(committed))

    def _remove_outgoing(self, on_disk: Change, target: str) -> None:
        """Once jj has forgotten the files, it would leave these behind as untracked."""
        letters = disk.differences(self._store.git, on_disk.commit, target)
        outgoing = [*(name for name, letter in letters.items() if letter != "A"), *on_disk.conflicts]
        trees.remove_files(self.path, outgoing)

    def populate(self, commit: str, *, alone: bool) -> None:
        self._jj.record("new", commits([commit]))
        self._jj.update_files()
        self.inspect(exclusive=True)  # or each `status` during the first lease would read every file

    def copy_sparse_patterns(self) -> bool:
        return not status.is_in_line(self._jj, self.path)

    def copy_leftovers(self, inspection: Inspection, directory: str) -> None:
        for source in inspection.leftovers:
            trees.duplicate(source, f"{directory}/{os.path.basename(source)}", link=False)

    def restore_leftovers(self, directory: str) -> None:
        for name in set(files.names_in(directory)).intersection(status.OWN_SETTINGS):
            trees.duplicate(f"{directory}/{name}", f"{self.path}/.jj/{name}", link=False)

    def remember_set_up(self, inspection: Inspection | None) -> None:
        status.remember_settings(self.path)
        as_new.accept(self._store.git, self.path, inspection)

    def protect(self) -> None:
        """No lock is needed: jj forgets a workspace only when it is told to."""
        tidying.note_holder(f"{self.path}/.jj")

    def dependents(self) -> dict[str, str]:
        return dependents.find(self._store.git_dir, self.path)

    def switch(self, branch: str) -> None:
        bookmarks.ensure(self._jj, branch, "@-")
        workspace.set_branch(self.path, branch)

    def seed_manifest(self) -> bytes:
        name, git = ".worktreeinclude", self._store.git
        present = os.path.lexists(f"{self.path}/{name}")
        blob = git.resolve(f"{self._on_disk().commit}:{name}") if present else ""
        return git.run("cat-file", "blob", blob) if blob else b""

    def restore(self, state: Any, directory: str, paths: list[str], put: Callable[[list[str]], None]) -> None:
        rescue.restore(self._store, self.path, rescue.SavedChange(**state), paths, put)


class Remains(JjCheckout):
    """A workspace with no files left. Their absence is no change, but its commits still count."""

    def __init__(self, store: Store, empty: str, current: Change) -> None:
        super().__init__(store, empty)
        self._current = current

    def inspect(self, *, exclusive: bool) -> Inspection:
        return status.inspect_without_files(self._store, self._current)
