"""An operation that git has stopped in, and where the work was before it moved HEAD."""

import os

from treeward import files
from treeward.vcs import markers
from treeward.vcs.branches import Stopped
from treeward.vcs.git.state.tree import OPERATIONS, Tree


def at(checkout: str) -> Stopped:
    tree = Tree(checkout, markers.git_dir_of(checkout))
    residue = tree.residue()
    operation = next((name for file, name in OPERATIONS.items() if file in residue), "")
    if os.path.lexists(f"{tree.git_dir}/rebase-apply/applying"):
        return Stopped("am")

    def noted(name: str) -> str:
        return os.fsdecode(files.read_bytes(f"{tree.git_dir}/{name}") or b"").strip()

    # A bisect notes the branch that it began on, or the commit if there was none.
    start = noted("BISECT_START")
    earlier = [f"refs/heads/{start}", start] if start else []
    earlier += (noted("rebase-merge/orig-head"), noted("rebase-apply/orig-head"))
    return Stopped(operation, next(filter(None, map(tree.git.resolve, filter(None, earlier))), ""))
