"""Ten ports for each slot, distinct across all pools under one root."""

import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from treeward import files, locks
from treeward.errors import TreewardError
from treeward.pool.pool import SlotPool
from treeward.pool.slot import PATIENCE, Slot

PER_SLOT = 10
# Below the ranges from which Linux and macOS pick ports for outgoing connections.
BLOCKS = range(20000, 32760, PER_SLOT)


@contextmanager
def reserved(pool: SlotPool, slot: Slot, wanted: int = 0) -> Iterator[int]:
    """The first port of a free block. It stays the slot's for as long as the slot's record names it."""
    directory = f"{pool.home}/ports"
    os.makedirs(directory, exist_ok=True)
    lock = locks.wait_for_lock(f"{directory}/lock", PATIENCE)
    if lock is None:
        raise TreewardError("another treeward command is holding the list of ports")
    with lock:
        # Each pool starts somewhere else, so that pools under different roots seldom meet.
        start = zlib.crc32(os.fsencode(pool.directory)) % len(BLOCKS)
        for port in (*([wanted] if wanted in BLOCKS else []), *BLOCKS[start:], *BLOCKS[:start]):
            claim = f"{directory}/from-{port}"  # not a bare number, which would read as a slot
            if not os.path.islink(claim) or not _stands(claim, port):
                files.remove_file(claim)
                os.symlink(os.path.relpath(slot.record_file, directory), claim)
                yield port
                return
    raise TreewardError(f"all {len(BLOCKS)} blocks of ports under this root are taken")


def _stands(claim: str, port: int) -> bool:
    owner = Slot(os.path.dirname(files.real_path(claim)))
    record = owner.peek()
    return record.port == port if record else os.path.lexists(owner.record_file)
