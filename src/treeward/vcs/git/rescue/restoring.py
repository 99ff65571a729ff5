"""Putting a rescue's commits, index and submodules back into a clean checkout."""

import os
from collections.abc import Callable

from treeward import files
from treeward.errors import VcsError
from treeward.vcs import durable, markers, trees
from treeward.vcs.git import queries, resetting, submodules
from treeward.vcs.git.command import Git, joined
from treeward.vcs.git.remotes import FETCH, FROM_DISK, Remotes
from treeward.vcs.git.rescue import saved_state
from treeward.vcs.git.rescue.saved_state import BUNDLE, LFS_OBJECTS, PINS, Part
from treeward.vcs.git.state import status
from treeward.vcs.git.state.tree import Tree


def unbundle(git: Git, store: str, directory: str) -> None:
    if os.path.exists(f"{directory}/{BUNDLE}"):
        git.run("bundle", "unbundle", f"{directory}/{BUNDLE}")
        _restore_lfs(directory, store)


class Restoration:
    def __init__(self, root: Tree, directory: str, remotes: Remotes) -> None:
        self._root = root
        self._directory = directory
        self._remotes = remotes
        self._opened = {"": root}

    def run(self, saved: list[Part], paths: list[str], put: Callable[[list[str]], None]) -> None:
        # Skip a submodule whose repository was saved among its files: putting those back restores it.
        live = [p for p in saved if not p.dormant and not any(files.within(p.path, path) for path in paths)]
        for part in live:
            tree = self._open(part) if part.path else self._root
            if tree is None:
                continue
            self._opened[part.path] = tree
            own = [path for path in paths if _owner(path, live) == part.path]
            self._clear_the_way(tree, part)
            put(own)
            _restore_index(tree, part)
        for part in saved:
            if part.dormant and part.copy and part.outer in self._opened:
                git_dir = f"{self._opened[part.outer].git_dir}/{part.module}"
                self._bring(part, git_dir)
                if part.path and os.path.isfile(f"{self._root.path}/{part.path}/.git"):
                    submodules.connect(f"{self._root.path}/{part.path}", git_dir)
        for part in live:  # what is left belongs to a submodule that could not be fetched
            if part.path not in self._opened:
                put([path for path in paths if _owner(path, live) == part.path])

    def _clear_the_way(self, tree: Tree, part: Part) -> None:
        if not part.head:
            resetting.check_out(tree, tree.git.flat_tree(()), self._remotes)
            unborn = part.branch and not tree.git.resolve(f"refs/heads/{part.branch}")
            name = part.branch if unborn else f"restored-{os.path.basename(self._directory)}"
            tree.git.run("symbolic-ref", "HEAD", f"refs/heads/{name}")
        trees.remove_files(tree.path, part.deleted)
        # Outside the sparse patterns, a missing file is no deletion.
        if part.deleted and queries.is_sparse(tree.git):
            indexed = set(tree.git.fields("ls-files", "-z"))
            status.clear_flags(tree, indexed.intersection(part.deleted))

    def _open(self, part: Part) -> Tree | None:
        """The submodule, checked out at its saved commit. None if it held no work and cannot be fetched."""
        if (outer := self._opened.get(part.outer)) is None:
            return None
        path = part.path.removeprefix(f"{part.outer}/") if part.outer else part.path
        tree = status.submodule(outer, path)
        if not part.copy:
            return tree or submodules.clone(outer, path, self._remotes)
        if tree:
            self._bring(part, tree.git_dir)
        else:
            tree = Tree(f"{outer.path}/{path}", f"{outer.git_dir}/{part.module or f'modules/{path}'}")
            self._bring(part, tree.git_dir)
            if (occupant := trees.occupant(outer.path, path)) and not trees.is_directory(outer.path, path):
                raise VcsError(f"cannot restore the submodule {part.path}: {occupant} is in its way")
            os.makedirs(tree.path, exist_ok=True)
            submodules.connect(tree.path, tree.git_dir)
            files.remove_file(f"{tree.git_dir}/index")
            resetting.end_operations(tree, tree.residue())
        if part.head:
            # Unlike a reset, this refuses to overwrite an ignored file that an earlier holder left.
            tree.git.run("checkout", "--quiet", "--no-overwrite-ignore", "--detach", part.head, "--")
        if part.head and part.branch:
            tree.git.update_refs([f"update refs/heads/{part.branch} {part.head}"])
            tree.git.run("symbolic-ref", "HEAD", f"refs/heads/{part.branch}")
        return tree

    def _bring(self, part: Part, git_dir: str) -> None:
        """Give the repository at `git_dir` the part's commits, branches and stashes."""
        copy = f"{self._directory}/{part.copy}"
        if not markers.is_repository(files.names_in(git_dir)):
            submodules.install(copy, git_dir, self._root.git_dir)
            return
        git = submodules.bare(git_dir)
        pins = queries.ref_names(submodules.bare(copy), PINS)
        if pins:
            git.run(*FETCH, "--no-tags", "--update-shallow", copy, *pins, *part.refs, settings=FROM_DISK)
        _restore_lfs(copy, git_dir)
        git.update_refs(f"update {ref} {commit}" for ref, commit in part.refs.items())
        for commit, message in reversed(part.stashes):
            git.run("update-ref", "--create-reflog", "-m", message, "refs/stash", commit)
        if not (part.dormant and part.head):
            return
        if part.path or not submodules.work_tree_of(git_dir):
            git.run("update-ref", "--no-deref", "-m", "checkout: restored", "HEAD", part.head)
            git.run("read-tree", part.head)
        elif part.head in part.commits:  # this slot has it checked out, so HEAD is taken
            git.update_refs([f"update refs/heads/restored-{part.head[:12]} {part.head}"])


def _owner(path: str, live: list[Part]) -> str:
    return max((part.path for part in live if not part.path or files.within(path, part.path)), key=len)


def _restore_index(tree: Tree, part: Part) -> None:
    nothing = "0" * len(tree.git.line("hash-object", "--stdin", stdin=b""))
    lines = [f"0 {nothing}\t{path}" for path in part.staged]
    lines += (f"{entry}\t{path}" for path, entries in part.staged.items() for entry in entries)
    tree.git.run("update-index", "-z", "--index-info", stdin=joined(lines))
    if part.intended:
        from_stdin = ("--pathspec-from-file=-", "--pathspec-file-nul")
        add = ("add", "--force", "--sparse", "--intent-to-add", *from_stdin)
        tree.git.run("--literal-pathspecs", *add, stdin=joined(part.intended))
    for flag, letters in (("--assume-unchanged", "hs"), ("--skip-worktree", "Ss")):
        if flagged := [path for path, letter in part.flagged.items() if letter in letters]:
            tree.git.run("update-index", flag, "-z", "--stdin", stdin=joined(flagged))
    for name in saved_state.MERGE_FILES:
        if name in part.merge:
            files.replace_file(f"{tree.git_dir}/{name}", os.fsencode(part.merge[name]))


def _restore_lfs(directory: str, store: str) -> None:
    paths = list(trees.leaves(directory, LFS_OBJECTS)) if os.path.isdir(f"{directory}/{LFS_OBJECTS}") else []
    for path in paths:
        trees.duplicate(f"{directory}/{path}", f"{store}/{path}", link=True)
    durable.sync_all(durable.directories_to(store, paths) if paths else [])
