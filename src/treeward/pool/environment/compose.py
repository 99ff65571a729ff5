"""A Docker Compose project for each task and slot. Compose would name them all after one folder."""

import os
import re
import zlib

from treeward import files
from treeward.pool.pool import repository_name
from treeward.pool.record import Record
from treeward.pool.slot import Slot

VARIABLE = "COMPOSE_PROJECT_NAME"
OURS = "TREEWARD_COMPOSE_NAME"  # repeats a name that we set, which tells it from the user's


def named(inherited: dict[str, str], slot: Slot, record: Record) -> dict[str, str]:
    if inherited.get(VARIABLE) not in (None, inherited.get(OURS)):
        return inherited
    result = {name: value for name, value in inherited.items() if name not in (VARIABLE, OURS)}
    written = named_in(f"{record.path}/.env")
    # The variable would outrank it. But a name that other checkouts have too would make them one project.
    if written and ("TREEWARD_" in written or written not in _common_names(record)):
        return result
    name = project(slot, record)
    return {**result, VARIABLE: name, OURS: name}


def project(slot: Slot, record: Record) -> str:
    """A task that began as a plain lease, or under release 0.2.0, has its first slot's."""
    return (record.lease and record.lease.task.project) or record.project or first_of(slot, record.store)


def first_of(slot: Slot, store: str) -> str:
    return called(store, f"{slot.name}-{zlib.crc32(os.fsencode(slot.pool_directory)):08x}")


def called(store: str, ending: str) -> str:
    stem = re.sub(r"[^a-z0-9]+", "-", repository_name(store).lower())[:32].strip("-") or "slot"
    return f"{stem}-{ending}"


def given_to_task(slot: Slot, record: Record) -> Record:
    """For when a task leaves its slot. If it has the slot's project, that goes with it."""
    if not (record.lease and record.lease.task) or record.lease.task.project:
        return record
    lease = record.lease.with_task(project=project(slot, record))
    return record._replace(lease=lease, project=called(record.store, f"{slot.name}-{os.urandom(4).hex()}"))


def _common_names(record: Record) -> set[str]:
    places = [f"{record.path}/.env.{ending}" for ending in ("example", "sample", "template", "dist")]
    places += [f"{record.repo}/.env"] if record.repo else []
    return {*map(named_in, places), record.lease.task.shared_project if record.lease else ""}


def named_in(path: str) -> str:
    setting = rf"(?m)^[ \t]*(?:export[ \t]+)?{VARIABLE}[ \t]*[=:][ \t]*['\"]?([^\s'\"#]*)"
    return "".join(re.findall(setting, os.fsdecode(files.read_if_plain(path)))[-1:])
