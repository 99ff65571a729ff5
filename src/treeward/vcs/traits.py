"""How git and jj differ for their users, so that no other code need ask which of them it has."""

from typing import NamedTuple


class Traits(NamedTuple):
    has_submodules: bool  # it checks them out, and commits their pins
    # A rebase or a merge can stop halfway, with its state in files. Otherwise a conflict is part of a commit.
    stops_midway: bool
    # Uncommitted work is a commit too. It has a description, and a branch can move without it.
    commits_working_copy: bool
    locates_checkouts: bool  # the repository notes where each linked checkout is
    stands_on_branch: bool  # a checkout has a branch of its own, which the tool keeps others from moving
    repair_command: str  # what mends the link between a checkout and the repository, or ""


_TRAITS = {
    "git": Traits(
        has_submodules=True,
        stops_midway=True,
        commits_working_copy=False,
        locates_checkouts=True,
        stands_on_branch=True,
        repair_command="git worktree repair",
    ),
    "jj": Traits(
        has_submodules=False,
        stops_midway=False,
        commits_working_copy=True,
        locates_checkouts=False,
        stands_on_branch=False,
        repair_command="",
    ),
}


def of(flavor: str) -> Traits:
    return _TRAITS.get(flavor, _TRAITS["git"])  # as `vcs.reopen` takes it
