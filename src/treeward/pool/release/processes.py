"""Ending the processes of a lease, and removing the git lock files that dead processes left."""

import os
import time

from treeward import files, text
from treeward.errors import TreewardError, VcsError
from treeward.pool.pool import SlotPool
from treeward.pool.record import Record
from treeward.process import residents, spare, table, tags
from treeward.process.entry import Process
from treeward.process.residents import Scan
from treeward.process.spare import SHARED
from treeward.process.terminate import end_all, may_live

# Which processes end with a lease.
TAGGED = "tagged"  # whatever carries the lease's tag
OWN = "own"  # and whatever the calling holder has started in the slot
EVERYONE = "everyone"  # and whatever else stands in it


def belonging(record: Record, scan: Scan, reach: str) -> list[Process]:
    """The processes within that reach, less the caller's own line."""
    found = scan.inside(record.path) if reach != TAGGED else []
    if reach == OWN:
        started = (each for each in found if os.getpid() in [up.pid for up in table.lineage(each.pid)])
        found = [each for each in started if not scan.on_other_terminals([each])]
    if lease := record.lease:
        tagged = (pid for pid in table.pids() if tags.carries(pid, lease.id))
        # Asked again, since the number may have changed hands before the read.
        found += (each for pid in tagged if (each := table.read(pid)) and tags.carries(pid, lease.id))
    return scan.others(list(dict.fromkeys(found)))


def less_spared(
    pool: SlotPool, record: Record, processes: list[Process], *, patient: bool = True
) -> list[Process]:
    if not processes:
        return []
    return spare.without_spared(processes, spared_names(pool, record), record.path, patient=patient)


def targets(pool: SlotPool, record: Record, scan: Scan, reach: str) -> list[Process]:
    return less_spared(pool, record, belonging(record, scan, reach))


def spared_names(pool: SlotPool, record: Record) -> list[str]:
    return [*SHARED, *pool.config.spare, *(record.lease.spare if record.lease else ())]


def end(pool: SlotPool, record: Record, reach: str) -> bool:
    """Whether there was anything to end. Raises if something survives."""
    found = belonging(record, Scan(), reach)
    if not found:
        return False
    less_spared(pool, record, found)  # waits for a new daemon to listen, which must not use up the grace
    outcome = end_all(lambda: less_spared(pool, record, belonging(record, Scan(), reach), patient=False))
    # The reaper has named what it spared, and those in the slot are named when its lease has ended.
    spared = [each for each in found if each not in outcome.survivors and may_live(each)]
    elsewhere = [each for each in spared if not files.within(table.directory(each.pid) or "", record.path)]
    if elsewhere and not (record.lease and record.lease.supervised):
        pool.notify(f"Spared {names(elsewhere)}, which may be serving other work.")
    if outcome.ended:
        pool.notify(f"Ended {names(outcome.ended)}.")
    if outcome.survivors:
        raise TreewardError(f"{text.short_path(record.path)} was kept: cannot end {names(outcome.survivors)}")
    return bool(outcome.ended)


def names(processes: list[Process]) -> str:
    return text.some([str(process) for process in processes], 10)


def clear_abandoned(record: Record, locks: list[str]) -> None:
    """Remove git's lock files in this slot if no process can still own them. Else fail as git would."""
    if not locks:
        return
    first = {path: _signature(path) for path in locks}
    time.sleep(0.25)  # a git elsewhere in the repository may hold one for a moment
    scan = Scan()
    # git closes a lock file that it still owns while a hook or an editor runs.
    suspects = scan.others(scan.inside(record.path)) or scan.called_by("git")
    for path in locks:
        if (now := _signature(path)) and (suspects or now != first[path] or residents.have_open(path)):
            raise VcsError(f"Unable to create '{path}': File exists. A running process may own it.")
    for path in locks:
        files.remove_file(path)


def _signature(path: str) -> tuple[int, int] | None:
    try:
        status = os.lstat(path)
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_mtime_ns
