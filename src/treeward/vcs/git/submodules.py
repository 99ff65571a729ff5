"""Submodules' repositories. Each worktree has its own, so their branches and stashes go when it goes."""

import os
from collections.abc import Container
from contextlib import suppress
from typing import NamedTuple

from treeward import files
from treeward.errors import VcsError
from treeward.vcs import durable, markers, trees
from treeward.vcs.git import queries
from treeward.vcs.git.command import Git
from treeward.vcs.git.remotes import Remotes
from treeward.vcs.git.rescue import history
from treeward.vcs.git.rescue.saved_state import PINS, Part
from treeward.vcs.git.state import status
from treeward.vcs.git.state.tree import GITLINK, Tree

_ASIDE = "treeward-aside"  # a repository is built or deleted here, so git never sees half of one
_STASH = "refs/stash"
_TAGS = "refs/tags/"
_NOT_WORK = tuple(f"{space}/" for space in ("refs/remotes", "refs/prefetch", PINS))


class _Ref(NamedTuple):
    value: str
    commit: str  # differs for an annotated tag


def bare(git_dir: str) -> Git:
    """Run git without entering the repository's work tree, which may be gone."""
    return Git(git_dir, git_dir, work_tree=True)


def pin(tree: Tree, commit: str | None, path: str) -> str:
    """The submodule's commit in the outer `commit`, or ""."""
    if not commit or not tree.git.resolve(f"{commit}^{{commit}}"):
        return ""
    words = tree.git.line("--literal-pathspecs", "ls-tree", "-z", commit, "--", path).split(maxsplit=3)
    return words[2] if words[:1] == [GITLINK] else ""


def clone(outer: Tree, path: str, remotes: Remotes) -> Tree | None:
    """Check the submodule out at its pin. None if it cannot be fetched."""
    # `--init` would write to the shared config.
    update = ("--literal-pathspecs", "submodule", "update", "--quiet", "--checkout", "--", path)
    with suppress(VcsError):
        Git(outer.path).run(*update, settings=["submodule.active=."], foreign=True, **remotes.limits())
    return status.submodule(outer, path)


def with_private_refs(part: Part, known: str, made_here: Container[str]) -> Part:
    """Add the branches, tags and stashes that exist nowhere else. The commit `known` need not be saved."""
    git = bare(part.git_dir)
    rows = map(str.split, git.lines("for-each-ref", "--format=%(refname) %(objectname) %(*objectname)"))
    refs = {row[0]: _Ref(row[1], row[-1]) for row in rows if not row[0].startswith(_NOT_WORK)}
    stash = refs.pop(_STASH, None)
    stashes = []
    if stash:
        stashes = [list(entry) for entry in history.log(git, _STASH)] or [[stash.commit, "stash"]]
    # A fetched tag may be on no remote branch, and looks like any other.
    refs = {name: ref for name, ref in refs.items() if ref.commit in made_here or not name.startswith(_TAGS)}
    tips = [ref.commit for ref in refs.values() if ref.commit != known]
    if not part.target and os.path.isdir(f"{part.git_dir}/worktrees"):
        tips += (worktree.head for worktree in queries.worktrees(git) if worktree.head)
    alone = history.unreached(git, tips, history.SUBMODULE_KEEPERS)
    return part._replace(
        commits=list(dict.fromkeys([*part.commits, *alone, *(commit for commit, _ in stashes)])),
        refs={name: ref.value for name, ref in refs.items() if ref.commit in alone},
        stashes=stashes,
    )


def forget_private_refs(git: Git, part: Part) -> None:
    refs = [*part.refs, _STASH] if part.stashes else list(part.refs)
    git.update_refs(f"delete {ref}" for ref in refs)


def dormant(git_dir: str, checked_out: Container[str]) -> list[str]:
    """The repositories under `git_dir` that the index no longer uses, outer before inner."""
    found = []
    for directory, names, file_names in os.walk(f"{git_dir}/modules"):
        if directory in checked_out:
            names.clear()
        elif markers.is_repository([*names, *file_names]):
            names[:] = [name for name in names if name == "modules"]
            found.append(directory)
    return found


def work_tree_of(git_dir: str) -> str:
    """The directory that still uses this repository, or ""."""
    named = bare(git_dir).line("config", "--file", f"{git_dir}/config", "core.worktree", ok=(0, 1))
    path = files.real_path(os.path.join(git_dir, named))
    return path if named and markers.git_dir_of(path) == git_dir else ""


def connect(path: str, git_dir: str) -> None:
    """Point a submodule's files and its repository at each other, as git would."""
    for name in ("config", "config.worktree"):  # a sparse submodule keeps the setting in the second
        if os.path.exists(f"{git_dir}/{name}"):
            bare(git_dir).run(
                "config", "--file", f"{git_dir}/{name}", "core.worktree", os.path.relpath(path, git_dir)
            )
    files.replace_file(f"{path}/.git", os.fsencode(f"gitdir: {os.path.relpath(git_dir, path)}\n"))


def relink(tree: Tree, slot_git_dir: str) -> None:
    """Reconnect the submodules of a slot whose git directory has moved to `slot_git_dir`."""
    if not os.path.isdir(f"{tree.git_dir}/modules"):
        return
    marker = f"/worktrees/{os.path.basename(slot_git_dir)}/"
    for path in tree.gitlinks():
        _, found, module = markers.git_dir_of(f"{tree.path}/{path}").partition(marker)
        if found and trees.is_directory(tree.path, path) and os.path.isdir(f"{slot_git_dir}/{module}"):
            connect(f"{tree.path}/{path}", f"{slot_git_dir}/{module}")
            relink(Tree(f"{tree.path}/{path}", f"{slot_git_dir}/{module}"), slot_git_dir)


def copy(source: str, destination: str) -> None:
    """Copy a repository, less those of its own submodules. Objects never change, so they are linked."""
    os.makedirs(destination, exist_ok=True)
    for name in set(os.listdir(source)) - {"modules"}:
        for leaf in trees.leaves(source, name):
            if not leaf.endswith((".lock", ".sample")):
                shared = leaf.startswith(("objects/", "lfs/objects/")) and not leaf.startswith(
                    "objects/info/"
                )
                trees.duplicate(f"{source}/{leaf}", f"{destination}/{leaf}", link=shared)
    for name in ("objects", "refs"):
        os.makedirs(f"{destination}/{name}", exist_ok=True)


def install(source: str, git_dir: str, slot_git_dir: str) -> None:
    aside = f"{slot_git_dir}/{_ASIDE}"
    trees.remove(aside)
    copy(source, aside)
    durable.sync_all(durable.unwritten(aside))
    os.makedirs(os.path.dirname(git_dir), exist_ok=True)
    os.rename(aside, git_dir)


def discard(git_dir: str, slot_git_dir: str) -> None:
    aside = f"{slot_git_dir}/{_ASIDE}"
    trees.remove(aside)
    if os.path.isdir(git_dir):
        os.rename(git_dir, aside)
        trees.remove(aside)
        if files.within(git_dir, slot_git_dir):
            trees.remove_empty_parents(slot_git_dir, [os.path.relpath(git_dir, slot_git_dir)])
