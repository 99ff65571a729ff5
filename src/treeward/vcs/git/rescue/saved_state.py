"""The state that a rescue saves: one part for the slot, then one for each submodule, outer before inner.

File contents are not in it: the pool moves changed files whole, so they stay byte for byte and never enter
the object store.
"""

from typing import Any, NamedTuple

PINS = "refs/treeward"
RESCUE_PINS = f"{PINS}/rescue"
BUNDLE = "commits-0.bundle"
# A commit has only a pointer to LFS content, and `git lfs prune` deletes what no branch needs.
LFS_OBJECTS = "lfs/objects"
MERGE_FILES = ("MERGE_HEAD", "MERGE_MSG", "MERGE_MODE", "SQUASH_MSG")


class Part(NamedTuple):
    path: str  # from the slot's root: "" for the slot itself, and for a submodule that has no files
    git_dir: str
    head: str
    commits: list[str]
    branch: str = ""
    target: str = ""  # none if it is to be removed
    left_behind: list[str] = []  # noqa: RUF012 - commits that HEAD was moved away from
    staged: dict[str, list[str]] = {}  # noqa: RUF012 - each staged path's entries; none means removed
    intended: list[str] = []  # noqa: RUF012 - added with --intent-to-add
    deleted: list[str] = []  # noqa: RUF012
    flagged: dict[str, str] = {}  # noqa: RUF012
    merge: dict[str, str] = {}  # noqa: RUF012
    # The rest is for submodules, whose repositories belong to one slot.
    outer: str = ""  # the path of the part that holds it
    module: str = ""  # its repository's place in the outer git directory; none if that lies among its files
    dormant: bool = False  # the outer index does not have it checked out
    refs: dict[str, str] = {}  # noqa: RUF012 - branches and tags that no remote has
    stashes: list[list[str]] = []  # noqa: RUF012 - commit and message, newest first
    copy: str = ""  # its repository's name in the rescue; none if it holds nothing of the holder's


def load(state: Any) -> list[Part]:
    return [Part(**part) for part in state]


def dump(parts: list[Part]) -> Any:
    return [part._asdict() for part in parts]


def join(outer: str, path: str) -> str:
    return f"{outer}/{path}" if outer else path
