"""A slot's git worktree."""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from treeward import files
from treeward.vcs import markers, trees
from treeward.vcs.git import salvage as salvaging
from treeward.vcs.git import sparse, status
from treeward.vcs.git.command import Git, joined
from treeward.vcs.git.status import Detail, Tree
from treeward.vcs.protocol import Inspection, Salvage

_WORKERS = ("checkout.workers=4",)


class GitCheckout:
    def __init__(self, path: str, admin: str, caller: str | None) -> None:
        """`caller` is the git directory of the checkout that the command was run from."""
        self.path = path
        self._tree = Tree(path, admin)
        self._git = self._tree.git
        self._caller = caller

    def inspect(self, *, exclusive: bool) -> Inspection:
        return status.inspect(self._tree, exclusive=exclusive)

    def loose_paths(self, inspection: Inspection) -> list[str]:
        return salvaging.loose_paths(inspection)

    def ignored_paths(self, inspection: Inspection) -> list[str]:
        return _ignored(inspection)

    def untracked_among(self, paths: Iterable[str]) -> list[str]:
        wanted = list(paths)
        tracked = set(self._git.fields("ls-files", "-z", "--recurse-submodules")) if wanted else set()
        return [path for path in wanted if path not in tracked]

    def ignored_among(self, paths: Sequence[str]) -> list[str]:
        if os.path.lexists(f"{self.path}/.gitmodules"):  # git refuses to answer for a path in a submodule
            entries = self._git.fields("ls-files", "-z", "--stage")
            inner = tuple(line.partition("\t")[2] + "/" for line in entries if line[:6] == status.GITLINK)
            paths = [path for path in paths if not path.startswith(inner)]
        return ignored_among(self._git, paths)

    def committed_among(self, paths: Sequence[str], commits: Sequence[str]) -> set[str]:
        import tempfile

        same: set[str] = set()
        for commit in commits if paths else ():
            with tempfile.TemporaryDirectory() as scratch:
                variables = {"GIT_INDEX_FILE": f"{scratch}/index"}
                self._git.run("read-tree", commit, variables=variables)
                self._git.run("update-index", "-q", "--refresh", variables=variables, ok=(0, 1))
                listed = set(self._git.fields("ls-files", "-z", variables=variables))
                differing = self._git.fields("diff-files", "--name-only", "-z", variables=variables)
            same |= listed.intersection(paths).difference(differing)
        return {path for path in same if not files.is_directory(f"{self.path}/{path}")}

    def plan(self, inspection: Inspection, target: str | None, known: str) -> Salvage:
        salvage = salvaging.plan(inspection, target, known)
        if target is None:
            unpushed = [commit for _, commit in self._unpushed_modules()]
            return salvage._replace(commits=list(dict.fromkeys([*salvage.commits, *unpushed])))
        return salvage

    def preserve(self, salvage: Salvage, rescue_id: str, directory: str) -> None:
        if not salvaging.parts(salvage.state)[0].target:
            for module, _ in self._unpushed_modules():
                import shutil

                # Branches and stashes of a submodule live in the worktree's own git directory.
                copy = f"{directory}/{os.path.relpath(module, self._tree.git_dir)}"
                shutil.copytree(module, copy, symlinks=True, dirs_exist_ok=True)
                Git(copy, copy, work_tree=True).run("config", "--unset", "core.worktree", ok=(0, 5))
        salvaging.preserve(salvage, rescue_id, directory)

    def _unpushed_modules(self) -> list[tuple[str, str]]:
        """The submodule repositories, checked out or not, with a commit that no remote has."""
        found = []
        for directory, names, file_names in os.walk(f"{self._tree.git_dir}/modules"):
            if markers.is_repository([*names, *file_names]):
                names[:] = [name for name in names if name == "modules"]
                own = ("--exclude=refs/tags/*", f"--exclude={salvaging.PINS}/*", "--all")
                git = Git(directory, directory, work_tree=True)
                if commit := git.line("rev-list", "-n", "1", *own, "--not", "--remotes"):
                    found.append((directory, commit))
        return found

    def reset(self, inspection: Inspection, salvage: Salvage, target: str) -> None:
        _reset(inspection, {part.path: part for part in salvaging.parts(salvage.state)}, "")

    def populate(self, commit: str) -> None:
        self.follow_caller()
        self._git.run("read-tree", "--reset", "-u", commit, settings=_WORKERS)

    def follow_caller(self) -> bool:
        return self._caller is not None and sparse.follow(self._tree, self._caller)

    def detach(self, inspection: Inspection) -> None:
        if inspection.branch and inspection.head:
            head = inspection.head
            self._git.run("update-ref", "--no-deref", "-m", "treeward: detach", "HEAD", head, head)

    def switch(self, branch: str) -> None:
        ref = f"refs/heads/{branch}"
        if not self._git.resolve(ref):
            # No upstream: that would write to the shared config, and could send a push to the base.
            self._git.run("update-ref", "-m", "branch: Created from HEAD", ref, "HEAD", "")
        self._git.run("symbolic-ref", "-m", f"treeward: switch to {branch}", "HEAD", ref)

    def announce(self, commit: str) -> str:
        hook = ("hook", "run", "--ignore-missing", "post-checkout", "--", "0" * len(commit), commit, "1")
        call = Git(self.path).start(*hook, hooks=True, foreign=True, ok=range(-64, 256))
        call.output()
        return f"git's post-checkout hook failed: {call.errors or call.status}" if call.status else ""

    def seed_manifest(self) -> bytes:
        name = ".worktreeinclude"
        maybe = os.path.lexists(f"{self.path}/{name}") or sparse.has_patterns(self._tree.git_dir)
        blob = self._git.resolve(f"HEAD:{name}") if maybe else ""
        return self._git.run("cat-file", "blob", blob) if blob else b""

    def restore(self, state: Any, directory: str, paths: list[str], put: Callable[[list[str]], None]) -> None:
        salvaging.restore(self._tree, state, directory, paths, put)


class Remains(GitCheckout):
    """A worktree with no files left. Their absence is no change, but its index and commits still count."""

    def inspect(self, *, exclusive: bool) -> Inspection:
        found = super().inspect(exclusive=False)
        staged = [change for change in found.detail.changes if change.staged != "."]
        detail = found.detail._replace(changes=staged, flagged={})
        return found._replace(changed=[change.path for change in staged], detail=detail)


def ignored_among(git: Git, paths: Sequence[str]) -> list[str]:
    if not paths:
        return []
    # The prefix keeps a leading colon from being read as pathspec magic.
    asked = joined(f"./{path}" for path in paths)
    return [path[2:] for path in git.fields("check-ignore", "-z", "--stdin", stdin=asked, ok=(0, 1))]


def _ignored(inspection: Inspection) -> list[str]:
    detail: Detail = inspection.detail
    untracked, ignored = status.untracked_and_ignored(detail.tree)
    passed_over = {*(path.rstrip("/") for path in (*untracked, *ignored)), *detail.submodules}
    paths = [*ignored, *trees.repositories(detail.tree.path, passed_over)]
    for path, inner in detail.submodules.items():
        paths += (f"{path}/{name}" for name in _ignored(inner))
    return trees.outermost(paths)


def _reset(inspection: Inspection, parts: dict[str, salvaging.Part], place: str) -> None:
    detail: Detail = inspection.detail
    tree, part = detail.tree, parts[place]
    for path, inner in detail.submodules.items():
        inner_place = f"{place}/{path}" if place else path
        if parts[inner_place].target:
            _reset(inner, parts, inner_place)
        elif trees.exists(tree.path, f"{path}/.git"):  # the target has no such submodule
            files.remove_file(f"{tree.path}/{path}/.git")
    if detail.flagged:
        status.clear_flags(tree, detail.flagged)
        # Without fresh stat data, git would rewrite these files even if unchanged, and spoil their times.
        tree.git.run("update-index", "-q", "--unmerged", "--ignore-missing", "--refresh", ok=(0, 1))
    if detail.residue:
        _end_operations(tree, detail.residue)
    moves = part.target != inspection.head
    if moves or detail.changes or detail.flagged or sparse.has_patterns(tree.git_dir):
        tree.git.run("read-tree", "--reset", "-u", part.target, settings=_WORKERS)
    # git logs only a real move, and the log entry is what tells the next holder's commits from this one's.
    detour = [] if moves or inspection.branch else [c for c in part.left_behind if c != part.target][:1]
    for commit in [*detour, part.target] if moves or inspection.branch or detour else []:
        tree.git.run(
            "update-ref", "--no-deref", "--create-reflog", "-m", salvaging.RESET_MESSAGE, "HEAD", commit
        )


def _end_operations(tree: Tree, residue: list[str]) -> None:
    for name in residue:
        trees.remove(f"{tree.git_dir}/{name}")
    refs = tree.git.lines("for-each-ref", "--format=%(refname)", "refs/bisect", "refs/rewritten")
    refs += (name for name in status.PSEUDO_REFS if tree.git.resolve(name))
    if refs:
        tree.git.run(
            "update-ref", "--no-deref", "--stdin", stdin=joined((f"delete {ref}" for ref in refs), "\n")
        )
