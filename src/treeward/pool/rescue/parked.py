"""A parked task: a rescue that also holds the task's lease, so that it can be taken up again."""

import os
from typing import NamedTuple

from treeward import files
from treeward.errors import TreewardError
from treeward.pool import formats
from treeward.pool import record as records
from treeward.pool.formats import Fields
from treeward.pool.pool import SlotPool
from treeward.pool.record import LeaseRecord
from treeward.pool.rescue.store import Entry

VERSION = 2  # version 1 does not say where the task's work begins, so the logs are left to tell
SUFFIX = "-parked"  # ends the id of such a rescue, so that finding them reads no other


class Parked(NamedTuple):
    entry: Entry
    lease: LeaseRecord
    store: str
    base: str
    head: str
    changed: list[str]  # the uncommitted paths, as opposed to the ignored ones that were saved with them
    slot: str  # its directory
    port: int
    time: str

    @property
    def name(self) -> str:
        return self.lease.task.name

    def write(self) -> None:
        fields = self._asdict()
        del fields["entry"]
        files.replace_file(_file(self.entry), formats.dump(fields, VERSION), 0o600)

    def end(self) -> None:
        """Leave it as an ordinary rescue."""
        files.remove_file(_file(self.entry))
        files.sync(self.entry.directory)


def read(entry: Entry) -> Parked | None:
    content = files.read_bytes(_file(entry))
    if content is None:
        return None

    def completed(fields: Fields, version: int) -> Fields:
        return {**fields, "entry": entry, "lease": records.upgraded_lease(fields["lease"])}

    return formats.load(Parked, content, _file(entry), VERSION, completed)


def is_parked(entry: Entry) -> bool:
    return os.path.lexists(_file(entry))


def every(pool: SlotPool) -> list[Parked]:
    """This clone's parked tasks. One whose lease is in a slot is on its way in or out, and is left out."""
    names = sorted(name for name in files.names_in(pool.rescues) if name.endswith(SUFFIX))
    leased = (
        {record.lease.id: slot for slot, record in pool.slots() if record and record.lease} if names else {}
    )
    found = []
    for name in names:
        try:
            parked = read(Entry(f"{pool.rescues}/{name}"))
        except TreewardError as error:
            pool.notify(str(error))
            continue
        if parked is None or not _belongs(pool, parked):
            continue
        if parked.lease.id not in leased:
            found.append(parked)
        elif lock := leased[parked.lease.id].try_lock():
            with lock:  # a command was killed just after it had brought the task back
                record = leased[parked.lease.id].peek()
                if record and record.lease and record.lease.id == parked.lease.id and not record.intent:
                    parked.end()
    return found


def _belongs(pool: SlotPool, parked: Parked) -> bool:
    # A repository that was moved keeps its pool's directory.
    moved = os.path.dirname(parked.slot) == pool.directory and not os.path.exists(parked.store)
    return files.same(parked.store, pool.store) or moved


def _file(entry: Entry) -> str:
    return f"{entry.directory}/task.json"
