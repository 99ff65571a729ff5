"""Deleting what needs no saving."""

import os

from treeward import mounts, text
from treeward.pool.pool import SlotPool
from treeward.pool.record import Record
from treeward.vcs import trees


def discard(pool: SlotPool, record: Record, paths: list[str]) -> None:
    """Half of a cache or an output could pass for a whole one, so each leaves the checkout in one step."""
    mounts.require_none(record.path, paths)
    os.makedirs(record.staging, exist_ok=True)
    for path in paths:
        if trees.exists(record.path, path):
            trees.open_way(record.path, [f"{path}/."])
            os.rename(f"{record.path}/{path}", f"{record.staging}/{os.urandom(8).hex()}")
    trees.remove_empty_parents(record.path, paths)
    empty(pool, record.staging)


def empty(pool: SlotPool, directory: str) -> None:
    try:
        trees.remove(directory)
    except PermissionError:  # a container has written there as root, say
        pool.notify(f"Some files are not yours to delete. They are left in {text.short_path(directory)}")
