"""Giving a task the main checkout's present version of each seed that the task has not edited."""

import os

from treeward import text
from treeward.pool import hooks, trash
from treeward.pool.ignored import seeding
from treeward.pool.pool import SlotPool
from treeward.pool.record import Record, Stage
from treeward.pool.rescue import originals, store
from treeward.pool.rescue.save import Rescuer
from treeward.pool.slot import Slot
from treeward.vcs import durable, trees


def refresh(pool: SlotPool, slot: Slot, record: Record) -> list[str]:
    """Under the slot's lock. Returns the seeds that it wrote. One that the task has deleted stays away."""
    if not record.repo:
        return []
    root, checkout = record.path, pool.repository.checkout(record.path, record.worktree_id)
    listed = seeding.choose(pool, checkout, None)
    new = [path for path in listed if path not in record.seeds and not trees.occupant(root, path)]
    differing = [path for path in seeding.displaced(record, record.seeds) if trees.exists(record.repo, path)]
    record = _with_signatures_renewed(slot, record, differing)
    unedited = [path for path in differing if seeding.signature(f"{root}/{path}") == record.seeds[path]]
    shaped = _shaped(pool, record, unedited)
    outdated = checkout.untracked_among(path for path in unedited if path not in shaped)
    left = (path for path in differing if path not in unedited or path in shaped)
    if newer := [path for path in left if _changed_at(record.repo, path) > _changed_at(root, path)]:
        name = text.printable(record.lease.task.name if record.lease else slot.name)
        pool.notify(
            f"{name} keeps its own version of {text.some(newer)}, though the main checkout has a newer."
        )
    if not (paths := [*outdated, *new]):
        return []
    # The main checkout no longer has the old version, so this may be its last copy.
    aside = store.new_entry(pool.rescues, store.SET_ASIDE)
    originals.copy_into(aside, Rescuer(pool, slot, record, "sync"), outdated)
    slot.intend(record, Stage.KEEPING, rescue=store.new_entry("").id)  # so that a repair clears the staging
    try:
        seeding.plant(slot, record._replace(path=record.staging), paths)
        durable.sync_written(record.staging, paths)
        for path in paths:
            os.makedirs(os.path.dirname(f"{root}/{path}"), exist_ok=True)
            os.replace(f"{record.staging}/{path}", f"{root}/{path}")
            os.utime(f"{root}/{path}", follow_symlinks=False)  # it must be newer than what was built before
        record = record._replace(seeds=record.seeds | seeding.signatures(root, paths))
    finally:
        trash.empty(pool, record.staging)
        slot.write(record)
    return paths


def _with_signatures_renewed(slot: Slot, record: Record, differing: list[str]) -> Record:
    """A seed that is like the main checkout's is unedited, and must still seem so once that changes."""
    root = record.path
    alike = (path for path in record.seeds if trees.exists(root, path) and trees.exists(record.repo, path))
    stale = [
        path
        for path in alike
        if path not in differing and seeding.signature(f"{root}/{path}") != record.seeds[path]
    ]
    return (
        slot.write(record._replace(seeds=record.seeds | seeding.signatures(root, stale))) if stale else record
    )


def _shaped(pool: SlotPool, record: Record, paths: list[str]) -> list[str]:
    """Those that set-up has changed, as by adding the slot's port. A plain copy would lack that."""
    if record.shaped_seeds is not None:
        return record.shaped_seeds
    return paths if paths and (pool.config.steps or hooks.commands(pool, "post_create")) else []


def _changed_at(root: str, path: str) -> int:
    return os.lstat(f"{root}/{path}").st_mtime_ns
