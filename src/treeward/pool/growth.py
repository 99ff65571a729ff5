"""Adding a slot to the pool."""

import itertools
import os
from contextlib import suppress

from treeward import locks, text
from treeward.errors import TreewardError
from treeward.pool import clearing, placement, ports, restart
from treeward.pool import record as records
from treeward.pool import slot as slots
from treeward.pool.record import CREATING, Record
from treeward.pool.site import Site
from treeward.pool.slot import Slot
from treeward.vcs import durable, runner, trees


def room(site: Site) -> int:
    """How many more slots there may be. One that is deleted, or unknown to its repository, takes no room."""
    known = {each.admin for each in site.repository.registrations()}
    present = (
        not record or record.intent or (os.path.lexists(record.path) and record.admin in known)
        for _, record in site.slots()
    )
    return site.config.max_trees - sum(map(bool, present))


def add(site: Site, commit: str, reserved: int) -> tuple[Slot, Record, locks.Lock] | None:
    """A locked slot with an empty checkout, or None if there is room for no more than `reserved`."""
    with site.lock():
        if room(site) <= reserved:
            return None
        slot, path, lock = _pick(site)
        admin = site.repository.new_admin(os.urandom(6).hex())
        record = Record(path, site.flavor, site.store, admin, site.repo or "", records.now())
        try:
            with ports.reserved(site, slot) as port:
                record = clearing.intend(slot, record._replace(port=port), CREATING)
            restart.vouch_for(slot)
            durable.sync_all([site.directory, site.home])  # the names that lead to the record
            os.makedirs(os.path.dirname(path), exist_ok=True)
            site.repository.register(path, admin, slot.directory, commit)
        except BaseException as error:
            runner.abandon_all()
            failure = error
        else:
            return slot, record, lock
    with lock, suppress(TreewardError, OSError):  # else the intent stays, for the next command
        clearing.discard_unborn(site, slot, record)
    raise failure


def next_numbers(site: Site) -> "itertools.count[int]":
    return itertools.count(max((int(slot.name) for slot in slots.recorded(site.directory)), default=0) + 1)


def _pick(site: Site) -> tuple[Slot, str, locks.Lock]:
    registered = {each.path for each in site.repository.registrations()}
    for number in itertools.islice(next_numbers(site), 1000):
        slot, path = Slot(f"{site.directory}/{number}"), placement.path_for(site, number)
        trees.remove_if_empty(path)
        if os.path.lexists(path) or path in registered:
            site.notify(f"Passing over {text.short_path(path)}: something that is not a slot is there.")
            continue
        with suppress(FileExistsError):
            os.mkdir(slot.directory)
        if os.path.isdir(slot.directory) and (lock := slot.try_lock()):
            return slot, path, lock
    raise TreewardError("found no free path for a new slot in 1000 tries")
