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
            if not _stands(claim, port):
                files.remove_file(claim)
                record = os.path.relpath(slot.record_file, directory)
                try:
                    os.symlink(record, claim)
                except OSError:  # a filesystem without hard links often has no symlinks either
                    files.replace_file(claim, os.fsencode(record))
                yield port
                return
    raise TreewardError(f"all {len(BLOCKS)} blocks of ports under this root are taken")


def _stands(claim: str, port: int) -> bool:
    if not os.path.islink(claim):
        if not (named := files.read_bytes(claim)) or b"\0" in named:
            return False
        claim = os.path.join(os.path.dirname(claim), os.fsdecode(named))
    owner = Slot(os.path.dirname(files.real_path(claim)))
    record = owner.peek()
    return record.port == port if record else os.path.lexists(owner.record_file)
