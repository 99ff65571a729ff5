"""One numbered directory of a pool: its record and its lock."""

import os
from contextlib import suppress
from typing import NamedTuple

from treeward import files, locks, text
from treeward.errors import TreewardError
from treeward.pool import activity, bell, holders, locate
from treeward.pool import record as records
from treeward.pool.record import Intent, Record, Stage
from treeward.process import identity
from treeward.vcs import markers

RECORD = locate.RECORD
LOCK = "treeward-slot.lock"
PATIENCE = 120.0


class Slot(NamedTuple):
    directory: str

    @property
    def name(self) -> str:
        return os.path.basename(self.directory)

    @property
    def pool_directory(self) -> str:
        return os.path.dirname(self.directory)

    @property
    def record_file(self) -> str:
        return f"{self.directory}/{RECORD}"

    def read(self) -> Record | None:
        """None if there is no record. Raises Unreadable or TooNew."""
        content = files.read_bytes(self.record_file)
        return None if content is None else records.decode(content, self.record_file)

    def peek(self) -> Record | None:
        """The record, or None if it cannot be read. It is read without the lock, so it may be out of date."""
        try:
            return self.read()
        except (TreewardError, OSError):
            return None

    def require(self) -> Record:
        record = self.read()
        if record is None:
            raise TreewardError(f"slot {self.name} of {text.short_path(self.pool_directory)} is gone")
        return record

    def write(self, record: Record) -> Record:
        """Only under the slot's lock."""
        if record.lease and record.lease.process:
            record = record._replace(lease=holders.with_proof(self.directory, record.lease))
        content = records.encode(record)
        # `git clean -x` deletes the records of a pool inside the repository, and leaves the checkouts.
        if record.repo and files.within(self.directory, record.repo) and (twin := twin_of(record.path)):
            files.replace_file(twin, content)
        files.replace_file(self.record_file, content)
        return record

    def intend(self, record: Record, stage: Stage, **details: str) -> Record:
        """Record what this process is about to do, so that the next command can finish it if we die."""
        return self.write(record._replace(intent=Intent(stage, identity.identify(os.getpid()), **details)))

    def try_lock(self, timeout: float = 0) -> locks.Lock | None:
        """None if another command is at work here, or if the slot is gone."""
        try:
            return locks.wait_for_lock(f"{self.directory}/{LOCK}", timeout)
        except FileNotFoundError:
            return None

    def lock(self) -> locks.Lock:
        lock = self.try_lock(PATIENCE)
        if lock is None:
            self.require()
            raise TreewardError(f"slot {self.name} is busy: another treeward command is still at work there")
        return lock

    def forget(self) -> None:
        """Remove treeward's own files, under the lock. Other programs' files stay."""
        activity.forget(self.directory)
        bell.forget(self.directory)
        for name in sorted(files.names_in(self.directory), key=lambda name: name == LOCK):
            if name.startswith(RECORD) or name == LOCK:
                files.remove_file(f"{self.directory}/{name}")
        with suppress(OSError):
            os.rmdir(self.directory)


def twin_of(checkout: str) -> str:
    """Where a second copy of the record is kept, in the checkout's own metadata. "" if it has none."""
    return f"{markers.private_directory(checkout)}/{RECORD}" if markers.slot_of(checkout) else ""


def numbered(pool_directory: str) -> list[Slot]:
    """Every numbered directory, in order, whether or not it holds a record."""
    names = [name for name in files.names_in(pool_directory) if name.isascii() and name.isdigit()]
    return [Slot(f"{pool_directory}/{name}") for name in sorted(names, key=int)]


def recorded(pool_directory: str) -> list[Slot]:
    return [slot for slot in numbered(pool_directory) if os.path.lexists(slot.record_file)]


def slot_at(path: str) -> Slot | None:
    """The innermost slot that holds `path`, which need not exist. Starts no program."""
    directory = locate.slot_directory(path)
    return Slot(directory) if directory else None
