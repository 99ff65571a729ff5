"""Putting a rescue back, into a slot of its own."""

from collections.abc import Callable

from treeward import text
from treeward.errors import TreewardError, VcsError
from treeward.pool.acquire.choose import acquire
from treeward.pool.acquire.request import LeasedSlot, Request
from treeward.pool.pool import SlotPool
from treeward.pool.rescue.filling import Filling, Put
from treeward.pool.rescue.store import Entry, Notes
from treeward.pool.slot import Slot
from treeward.vcs.protocol import Checkout


def restore(
    pool: SlotPool,
    entry: Entry,
    request: Request,
    *,
    commit: str = "",
    finish: Callable[[str, Checkout], None] | None = None,
) -> LeasedSlot:
    """Files are copied, so the entry stays whole until it is dropped.

    With a `commit`, only the files are restored, and on that commit. `finish` is called with the slot's
    directory and its checkout, and then chooses the branch.
    """
    manifest, repository = entry.read(), pool.repository
    if manifest.state and manifest.flavor != pool.flavor:
        raise TreewardError(
            f"this rescue was made with {manifest.flavor}, and the pool here uses {pool.flavor}"
        )
    head, branch = repository.recover(manifest.state, entry.directory) if manifest.state else ("", "")
    if finish or not (head and branch and _is_free_at(pool, branch, head)):
        branch = ""
    try:
        base = pool.base(manifest.base).name
    except TreewardError:
        base = ""

    def arrange(slot: Slot, checkout: Checkout, put: Put) -> None:
        if manifest.state and not commit:
            checkout.restore(manifest.state, entry.directory, manifest.paths, put)
        else:
            put(manifest.paths)
        checkout.restore_leftovers(entry.metadata)
        if finish:
            finish(slot.directory, checkout)

    if entry.is_set_aside:  # it may have files of installed packages, which a step would replace
        fill = Filling(pool, entry.files, arrange, Notes(installed=manifest.paths))
    else:
        fill = Filling(pool, entry.files, arrange, entry.notes(), manifest.path)
    origin = request.origin._replace(base=base, commit=commit or head, branch=branch, fill=fill)
    leased = acquire(pool, request._replace(origin=origin, fetch=False))
    for path in fill.unreadable:
        place = leased.record.path + path.removeprefix(entry.files)
        copy = text.command("sudo", "cp", "-a", path, place)
        pool.notify(
            f"Not restored, since it is not yours to read: {text.short_path(path)}\nTo copy it: {copy}"
        )
    return leased


def _is_free_at(pool: SlotPool, branch: str, commit: str) -> bool:
    try:
        tip = pool.repository.find_branch(branch, "")
    except VcsError:
        raise
    except TreewardError:  # it is gone, and no new branch may have its name
        return False
    return tip == commit and not pool.repository.branch_checkout(branch)
