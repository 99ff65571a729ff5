"""Finding a pool again after its repository was moved, which changes the pool's name."""

import os

from treeward import files
from treeward.pool.slot import Slot
from treeward.vcs import markers
from treeward.vcs.protocol import Repository


def follow_move(home: str, repository: Repository) -> str:
    """Reconnect this clone's slots under `home`, and return their pool. "" if it has none there."""
    pool = ""
    for registration in repository.registrations():
        old_pool, number = os.path.split(registration.slot)
        # The root may have moved too, if it lies in the repository.
        slot = Slot(f"{home}/{os.path.basename(old_pool)}/{number}")
        record = slot.peek() if registration.slot else None
        if not record or record.admin != registration.admin:
            continue
        if record.store != repository.store:
            path = record.path
            if files.within(path, registration.slot):
                path = slot.directory + path.removeprefix(registration.slot)
            pointer = markers.pointer_of(path)
            # A repository that was copied takes along only the slots that were copied with it.
            taken = os.path.exists(pointer) and not files.within(pointer, repository.store)
            if not pointer and os.path.lexists(path):
                continue
            if path == record.path and (taken or (not pointer and os.path.exists(record.store))):
                continue
            with slot.lock():
                if pointer:
                    repository.relink(path, record.admin, slot.directory)
                slot.write(
                    slot.require()._replace(path=path, store=repository.store, repo=repository.root or "")
                )
        pool = slot.pool_directory
    return pool
