"""A slot's git worktree."""

import os
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import closing, suppress
from typing import Any

from treeward import files, text
from treeward.errors import VcsError
from treeward.vcs import durable, tidying, trees
from treeward.vcs.git import dependents, resetting, sparse
from treeward.vcs.git.command import Git, joined
from treeward.vcs.git.remotes import Remotes
from treeward.vcs.git.rescue import finding, history, saved_state
from treeward.vcs.git.state import as_new, metadata, monitor, status
from treeward.vcs.git.state.tree import BlindSpots, Tree
from treeward.vcs.protocol import LEASE_LOCK, Checkout, Inspection, Rebase, Salvage

_LOCK_CONTENT = f"{LEASE_LOCK}\n".encode()


class GitCheckout(Checkout):
    def __init__(self, path: str, git_dir: str, remotes: Remotes, caller: str | None) -> None:
        """`caller` is the git directory of the checkout that the command was run from."""
        self.path = path
        self._tree = Tree(path, git_dir)
        self._git = self._tree.git
        self._remotes = remotes
        self._caller = caller
        self._branch = ""

    def inspect(self, *, exclusive: bool) -> Inspection:
        ending = exclusive and self._is_leased()
        with closing(status.Walk(self._tree, exclusive=exclusive)) as walk:
            spots = self._prepare_for_reset() if ending else None
            found = walk.finish()
        return found._replace(detail=found.detail._replace(blind_spots=spots))

    def _prepare_for_reset(self) -> BlindSpots | None:
        """What a reset is going to ask, asked while the walk runs."""
        with suppress(VcsError):  # it will ask again, and report the cause
            self._remotes.names()
            return self._tree.blind_spots("HEAD")
        return None

    def _is_leased(self) -> bool:
        return files.read_bytes(f"{self._tree.git_dir}/locked") == _LOCK_CONTENT

    def glance(self) -> Inspection:
        return status.glance(self._tree)

    def loose_paths(self, inspection: Inspection) -> list[str]:
        return finding.loose_paths(inspection)

    def unlisted_paths(self, inspection: Inspection) -> list[str]:
        return finding.unlisted_paths(inspection)

    def untracked_among(self, paths: Iterable[str]) -> list[str]:
        wanted = list(paths)
        listing = ("ls-files", "-z", "--recurse-submodules")
        tracked = set(self._git.fields(*listing, settings=["submodule.active=."])) if wanted else set()
        return [path for path in wanted if path not in tracked]

    def ignored_among(self, paths: Sequence[str]) -> list[str]:
        if os.path.lexists(f"{self.path}/.gitmodules"):  # git refuses to answer for a path in a submodule
            inner = tuple(f"{path}/" for path in self._tree.gitlinks())
            paths = [path for path in paths if not path.startswith(inner)]
        return status.ignored_among(self._git, paths)

    def committed_among(self, paths: Sequence[str], commits: Sequence[str]) -> set[str]:
        if not paths:
            return set()
        same: set[str] = set()
        for commit in commits:
            with status.scratch_index() as options:
                self._git.run("read-tree", commit, **options)
                self._git.run("update-index", "-q", "--refresh", ok=(0, 1), **options)
                listed = set(self._git.fields("ls-files", "-z", **options))
                differing = self._git.fields("diff-files", "--name-only", "-z", **options)
            same |= listed.intersection(paths).difference(differing)
        return {path for path in same if not files.is_directory(f"{self.path}/{path}")}

    def plan(self, inspection: Inspection, target: str | None, known: str) -> Salvage:
        if target is None:
            monitor.stop(self._tree)
        return finding.plan(inspection, target, known, self._remotes)

    def preserve(self, salvage: Salvage, rescue_id: str, directory: str) -> None:
        from treeward.vcs.git.rescue import saving  # like `restoring`, seldom needed by `get` or `return`

        sparse.save(self._tree, directory)
        saving.preserve(saved_state.load(salvage.state), self._remotes.store, rescue_id, directory)

    def reset(self, inspection: Inspection, salvage: Salvage, target: str) -> Inspection | None:
        touched = resetting.reset(inspection, saved_state.load(salvage.state), self._remotes)
        if self._is_leased():
            files.remove_file(f"{self._tree.git_dir}/locked")
        return None if touched is None else status.after_reset(inspection, [*touched, *salvage.paths], target)

    def revert(self, inspection: Inspection, paths: Collection[str]) -> None:
        detail: status.Detail = inspection.detail
        if own := [change.path for change in detail.changes if change.path in paths]:
            restore = ("restore", "--source=HEAD", "--staged", "--worktree")
            from_stdin = ("--pathspec-from-file=-", "--pathspec-file-nul")
            detail.tree.git.run("--literal-pathspecs", *restore, *from_stdin, stdin=joined(own))
        for place, inner in detail.submodules.items():
            self.revert(inner, {path for path in inner.changed if f"{place}/{path}" in paths})

    def keep_commits(self, inspection: Inspection, safe: list[str]) -> None:
        history.keep_visited(self._git, self._tree.git_dir, inspection.head, safe)

    def copy_leftovers(self, inspection: Inspection, directory: str) -> None:
        for source in inspection.leftovers:
            # A submodule may have its repository among its files, outside the slot's git directory.
            inside = files.within(source, self._tree.git_dir)
            top, place = (self._tree.git_dir, directory) if inside else (self.path, f"{directory}/modules")
            for leaf in trees.leaves(top, os.path.relpath(source, top)):
                trees.duplicate(f"{top}/{leaf}", f"{place}/{leaf}", link=False)

    def save_unread(self, directory: str) -> None:
        git_dir, store = self._tree.git_dir, self._remotes.store
        trees.copy(git_dir, directory)
        durable.sync_all(durable.unwritten(directory))
        head = (files.read_bytes(f"{git_dir}/HEAD") or b"").strip()
        history.keep_visited(Git(store, store), git_dir, head.decode() if head.isalnum() else "", [])

    def restore_leftovers(self, directory: str) -> None:
        metadata.restore_leftovers(self._git, self._tree.git_dir, directory)

    def remember_set_up(self, inspection: Inspection | None) -> None:
        tree: Tree = inspection.detail.tree if inspection else self._tree
        metadata.remember(tree.git, tree.git_dir, [*tree.residue(), *tree.traces()])
        if inspection:
            as_new.accept(inspection)
            for inner in inspection.detail.submodules.values():
                self.remember_set_up(inner)

    def protect(self) -> None:
        tidying.note_holder(self._tree.git_dir)
        # The lock never replaces one of the user's.
        reason = f"{self._tree.git_dir}/treeward-lock-reason"
        if not os.path.exists(reason):
            files.replace_file(reason, _LOCK_CONTENT)
        with suppress(FileExistsError):
            files.link_or_copy(reason, f"{self._tree.git_dir}/locked")
        monitor.start(self._tree)

    def upgrade(self) -> None:
        files.remove_file(f"{self._tree.git_dir}/treeward-unflagged")
        pending = [self._tree]
        while pending:
            tree = pending.pop()
            if b"UNTR" in (files.read_bytes(f"{tree.git_dir}/index") or b""):
                tree.git.run("update-index", "--no-untracked-cache")
            gitlinks = tree.gitlinks() if os.path.isdir(f"{tree.git_dir}/modules") else []
            pending += filter(None, (status.submodule(tree, path) for path in gitlinks))

    def mend_after_power_cut(
        self, start: str, rebase: Rebase | None, clear: Callable[[list[str]], None]
    ) -> int:
        from treeward.vcs import soundness
        from treeward.vcs.git.state import unwritten

        store, private, count = self._remotes.store, self._tree.git_dir, 0
        if rebase:
            locks = (f"{store}/refs/heads/{rebase.branch}.lock", f"{private}/HEAD.lock")
            clear(list(filter(os.path.lexists, locks)))
            soundness.after_rebase(store, private, *rebase)
        for flaw in soundness.of_registration(store, private, start or "HEAD"):
            if flaw.mend:
                flaw.mend()
                count += 1
        # git syncs a lock file's content, and not the rename that releases it.
        with suppress(VcsError):
            clear(self.glance().locks)
        return count + unwritten.rewrite(Tree(self.path, private))

    def dependents(self) -> dict[str, str]:
        return dependents.find(self._remotes.store, self.path)

    def populate(self, commit: str, *, alone: bool) -> None:
        self.copy_sparse_patterns()
        resetting.check_out(self._tree, commit, self._remotes, workers=resetting.WORKERS if alone else 1)
        as_new.begin(self._tree, commit)

    def copy_sparse_patterns(self) -> bool:
        return self._caller is not None and sparse.follow(self._tree, self._caller)

    def switch(self, branch: str) -> None:
        ref = f"refs/heads/{branch}"
        if not self._git.resolve(ref):
            # No upstream: that would write to the shared config, and could send a push to the base.
            self._git.run("update-ref", "-m", "branch: Created from HEAD", ref, "HEAD", "")
        self._git.run("symbolic-ref", "-m", f"treeward: switch to {branch}", "HEAD", ref)
        self._branch = branch

    def run_post_checkout(
        self, commit: str, settings: dict[str, str], environment: dict[str, str]
    ) -> str | None:
        hook = ("hook", "run", "--ignore-missing", "post-checkout", "--", "0" * len(commit), commit, "1")
        before = self._traces_of_head()
        git = Git(self.path, environment=environment)
        given = [f"{key}={value}" for key, value in settings.items()]
        call = git.start(*hook, settings=given, hooks=True, foreign=True, ok=range(-64, 256))
        script = git.line(
            "rev-parse", "--path-format=absolute", "--git-path", "hooks/post-checkout", hooks=True
        )
        call.output()
        if self._traces_of_head() != before:
            branch = self._git.line("branch", "--show-current")
            head = self._git.resolve("HEAD")
            if (head, branch) != (commit, self._branch):
                moved_to = text.printable(branch) if branch != self._branch and branch else head[:12]
                raise VcsError(
                    f"git's post-checkout hook moved HEAD to {moved_to}, so the slot was taken back"
                )
        if call.status:
            return f"git's post-checkout hook failed: {call.errors or call.status}"
        return "" if os.access(script, os.X_OK) else None

    def _traces_of_head(self) -> list[tuple[int, int, int]]:
        """File stamps that change whenever HEAD moves. Comparing them saves git calls if no hook ran."""
        paths = (f"{self._tree.git_dir}/{name}" for name in ("HEAD", "logs/HEAD", "reftable/tables.list"))
        found = map(os.stat, filter(os.path.exists, paths))
        return [(each.st_ino, each.st_size, each.st_ctime_ns) for each in found]

    def seed_manifest(self) -> bytes:
        name = ".worktreeinclude"
        maybe = os.path.lexists(f"{self.path}/{name}") or sparse.has_patterns(self._tree.git_dir)
        blob = self._git.resolve(f"HEAD:{name}") if maybe else ""
        return self._git.run("cat-file", "blob", blob) if blob else b""

    def restore(self, state: Any, directory: str, paths: list[str], put: Callable[[list[str]], None]) -> None:
        from treeward.vcs.git.rescue.restoring import Restoration

        if sparse.restore(self._tree, directory):
            resetting.check_out(self._tree, "HEAD", self._remotes)
        Restoration(self._tree, directory, self._remotes).run(saved_state.load(state), paths, put)


class Remains(GitCheckout):
    """A worktree with no files left. Their absence is no change, but its index and commits still count."""

    def inspect(self, *, exclusive: bool) -> Inspection:
        found = super().inspect(exclusive=False)
        staged = [change for change in found.detail.changes if change.staged != "."]
        detail = found.detail._replace(changes=staged, flagged={})
        return found._replace(changed=[change.path for change in staged], detail=detail)
