"""Whether what a session had chosen still applies where it now runs."""

from treeward import files, text
from treeward.errors import TreewardError
from treeward.guard import LAZY, places, slot_access
from treeward.guard.saved import Selection
from treeward.vcs import layout


def carried_here(saved: Selection, origin: str) -> Selection:
    """A task keeps its lease id when it is parked and comes back in another slot. Its session follows."""
    here = slot_access.record_of(origin)
    lease_id = here.lease.id if here and here.lease else None
    old = next((path for path, lease in saved.slots if lease == lease_id), "")
    if not (here and old) or (old == here.path and files.within(saved.origin, old)):
        return saved

    def carry(path: str) -> str:
        return path if (inner := files.rest(path, old)) is None else here.path + inner

    # A session that began elsewhere and then moved into its task leaves that first worktree behind.
    first = "" if files.within(saved.origin, old) else layout.root_of(saved.origin or "/")
    roots = tuple(carry(root) for root in saved.roots if root != first)
    slots = tuple(
        (carry(path), lease) for path, lease in saved.slots if path == old or path not in (first, here.path)
    )
    return saved._replace(origin=origin, roots=tuple(dict.fromkeys(roots)), slots=slots)


def require_unchanged(saved: Selection, origin: str) -> None:
    if change := slot_access.reassigned(dict(saved.slots)):
        raise TreewardError(change)
    moved = saved.origin and _worktree_or_self(saved.origin) != _worktree_or_self(origin)
    if moved and (saved.mode != LAZY or saved.files or saved.slots):
        raise TreewardError(f"the session was saved in {text.short_path(saved.origin)}, not here")
    for root in saved.roots:
        places.require_root(root)
    for file in saved.files:
        places.require_grantable(file)


def _worktree_or_self(directory: str) -> str:
    return layout.root_of(directory) or directory
