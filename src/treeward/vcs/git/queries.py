"""The questions that several parts put to git, each with the one reading of its answer."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from treeward.vcs.git.command import Git

EVERY_CHANGE = ("-r", "-z", "--no-renames", "--ignore-submodules=none")


class Setting(NamedTuple):
    key: str
    value: str


class Worktree(NamedTuple):
    path: str
    head: str  # "" if it is bare, or its branch has no commit
    ref: str  # the branch that it has checked out, or ""


def name_status(git: Git, command: str, *arguments: str) -> dict[str, str]:
    """git's letter for each path that one of its diff commands lists. A renamed file is a D and an A."""
    fields = git.fields(command, "-z", "--name-status", "--no-renames", *arguments)
    return dict(zip(fields[1::2], fields[::2], strict=True))


def differences(git: Git, old: str, new: str) -> dict[str, str]:
    """The letter for each path that differs between two commits or trees, whatever submodules ignore."""
    if old == new:
        return {}
    return name_status(git, "diff-tree", "-r", "--ignore-submodules=none", old, new)


def differing(git: Git, one: str, other: str) -> list[str]:
    return list(differences(git, one, other))


def staged_differences(git: Git, commit: str) -> dict[str, str]:
    """Like `differences`, from the commit to the index."""
    return name_status(git, "diff-index", "--cached", "--ignore-submodules=none", commit, "--")


def settings(git: Git, *selection: str, **options: Any) -> list[Setting]:
    """What `git config` lists for these arguments, in the order in which git reads it."""
    return [parse_setting(field) for field in git.fields("config", "-z", *selection, **options)]


def parse_setting(field: str) -> Setting:
    """One field of `git config -z`. To git, a key with no value is true."""
    key, has_value, value = field.partition("\n")
    return Setting(key, value if has_value else "true")


def is_sparse(git: Git) -> bool:
    return git.line("config", "--type=bool", "--default=false", "core.sparseCheckout") == "true"


def worktrees(git: Git) -> list[Worktree]:
    """The main one first."""
    found: list[Worktree] = []
    for field in git.fields("worktree", "list", "--porcelain", "-z"):
        key, _, value = field.partition(" ")
        if key == "worktree":
            found.append(Worktree(value, "", ""))
        elif key == "HEAD" and value.strip("0"):
            found[-1] = found[-1]._replace(head=value)
        elif key == "branch":
            found[-1] = found[-1]._replace(ref=value)
    return found


def current_branch(git: Git) -> str:
    """It is "" if HEAD is detached."""
    return git.line("symbolic-ref", "--quiet", "HEAD", ok=(0, 1)).removeprefix("refs/heads/")


def branch_refs(name: str, remote: str) -> list[str]:
    """The local branch's ref, then the remote's if there is a remote."""
    local = f"refs/heads/{name}"
    return [local, f"refs/remotes/{remote}/{name}"] if remote else [local]


def tips(git: Git, wanted: Sequence[str]) -> dict[str, str]:
    """The object of each of these refs that exists, in the order given."""
    found = refs(git, *wanted) if wanted else {}
    return {ref: found[ref] for ref in wanted if ref in found}


def refs(git: Git, *places: str, **options: Any) -> dict[str, str]:
    """Each ref at or below one of `places`, with its object. With no place, that is every ref."""
    lines = git.lines("for-each-ref", "--format=%(refname) %(objectname)", *places, **options)
    return dict(line.split(" ") for line in lines)


def ref_names(git: Git, *places: str) -> list[str]:
    return git.lines("for-each-ref", "--format=%(refname)", *places)


def empty_tree(git: Git) -> str:
    """Its id depends on the repository's hash function."""
    return git.line("hash-object", "-t", "tree", "--stdin", stdin=b"")
