"""Checking a declared holder, at the start of its lease and afterwards."""

import os

from treeward import files, writers
from treeward.errors import TreewardError
from treeward.pool import lives
from treeward.pool.record import LeaseRecord
from treeward.process import identity, table
from treeward.process.identity import Identity


def own() -> Identity:
    found = identity.identify(os.getpid())
    assert found is not None
    return found


def asking_sessions() -> list[str]:
    """The ids of the guarded sessions that this process runs inside."""
    # A keeper's name is its agent's pid, its host and its session's id. Pi has no keeper.
    names = (name.split(".") for name in files.names_in(f"{writers.state_directory()}/live"))
    agents = {name[2]: name[0] for name in names if name[3:] == ["sock"]}
    found = agents.keys() & os.environ.values()
    if agents:
        # One process can serve many sessions, so it counts only if no variable says which of them this is.
        above = {str(each.pid) for each in table.lineage(os.getpid())} - {agents[each] for each in found}
        found |= {session for session, pid in agents.items() if pid in above}
    return sorted(filter(None, {*found, os.environ.get("PI_SESSION_ID")}))


def with_proof(slot: str, lease: LeaseRecord) -> LeaseRecord:
    """The lease, once its holder's death can be proved, if that is this process or an ancestor of it."""
    if holder := lease.process:
        if lease.supervised and holder.pid == os.getpid() and holder == own():
            lives.keep(slot, holder, by_itself=True)
        elif identity.is_in_container(holder) and holder.pid in (
            each.pid for each in table.lineage(os.getpid())
        ):
            lives.keep(slot, holder)
    return lease._replace(proofs=lives.directory(slot))


def living(lease: LeaseRecord) -> list[Identity]:
    """The holder processes that are not provably dead."""
    return [each for each in lease.processes if identity.liveness(each, lease.proofs) != identity.GONE]


def are_gone(lease: LeaseRecord | None) -> bool:
    """Whether the lease has holder processes, and each is provably dead."""
    return bool(lease and lease.process and not living(lease))


def task_name(lease: LeaseRecord) -> str:
    """Its task's name. Work that a holder has left behind gets a made-up one. "" for any other lease."""
    if lease.task or not (lease.recovered or are_gone(lease)):
        return lease.task.name
    return left_name(lease)


def left_name(lease: LeaseRecord) -> str:
    return f"work-{lease.id[:4]}"


def ancestor(pid: int) -> Identity:
    """The identity of `pid`, which must be a live ancestor. Any other pid may have changed hands."""
    if pid <= 0:
        raise TreewardError(f"invalid lease holder PID {pid}: it must be above 0")
    before = identity.identify(pid)
    if before is not None and all(each.pid != pid for each in table.lineage(os.getpid())[1:]):
        raise TreewardError(
            f"lease holder process {pid} is not an ancestor of this command; in a shell, pass $$"
        )
    if before is None or identity.identify(pid) != before:
        raise TreewardError(f"lease holder process {pid} has exited")
    return before
