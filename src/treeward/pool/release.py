"""Giving a slot back."""

from collections.abc import Callable
from typing import NamedTuple

from treeward import text
from treeward.errors import TreewardError, VcsError, WorkKept
from treeward.pool import eviction, holders, hooks
from treeward.pool import verdict as verdicts
from treeward.pool.clearing import Clearing, users_lock
from treeward.pool.record import Record
from treeward.pool.repair import repair
from treeward.pool.site import Site
from treeward.pool.slot import Slot
from treeward.pool.verdict import DIRTY, IN_USE, LOCKED, MISSING, UNSEEN, UNTRACKED, Verdict
from treeward.process import identity
from treeward.process.entry import Process
from treeward.process.residents import Scan

_PRECONDITION = "failed to return worktree: lease precondition failed"


class ConditionFailed(TreewardError):
    pass


class Condition(NamedTuple):
    """Which lease the caller means. An empty id means "no lease"; None asks for nothing."""

    lease_id: str | None = None
    holder: str | None = None

    def check(self, record: Record) -> None:
        lease, path = record.lease, text.short_path(record.path)
        if lease is None:
            problem = f"{path} is not leased" if self.lease_id or self.holder is not None else ""
        elif self.lease_id not in (None, lease.id):
            problem = f"lease identity does not match that of {path}"
        elif self.holder not in (None, lease.holder):
            problem = f"lease holder does not match that of {path}"
        else:
            problem = ""
        if problem:
            raise ConditionFailed(f"{_PRECONDITION}: {problem}")


def pinned(record: Record) -> Condition:
    return Condition(record.lease.id if record.lease else "")


def release(
    site: Site,
    slot: Slot,
    condition: Condition,
    *,
    force: bool = False,
    ask: Callable[[str], bool] = lambda question: False,
) -> None:
    """End the slot's processes, rescue its work, reset it and free it. Raises WorkKept if unwise."""
    seen = slot.read()
    if seen is None and condition != Condition():
        raise ConditionFailed(f"{_PRECONDITION}: slot {slot.name} is gone")
    with slot.lock():
        current = slot.require()
        if current.lease is None and condition.lease_id and condition.lease_id == current.reclaimed:
            return  # another command saw the holder's death first
        condition.check(current)
        if seen and current.lease and pinned(current) != pinned(seen):
            site.notify(f"Slot {slot.name} came back and went to a new holder meanwhile, who keeps it.")
            return
        record = repair(site, slot, current, leave_reset=True)
        if record is None:
            return
        scan = Scan()
        verdict = look(site, slot, record, scan)
        if MISSING in verdict.obstacles:
            if lock := users_lock(site, record):  # its disk may only be unmounted
                raise WorkKept(f"worktree not returned: its directory is gone, and {lock}")
            Clearing(site, slot, record, "return").remove_unseen()
            return
        require_known(verdict)
        targets = eviction.targets(site, record, scan)
        objections = [] if force else _objections(site, verdict, targets, scan)
        if not objections:
            if hooks.run_pre_return(site, slot, record) or targets:
                eviction.evict(site, record)
                verdict = look(site, slot, record, Scan())  # they may have written to the last
                require_known(verdict)
            give_back(site, verdict)
            return
    # Nobody queues behind a prompt. The answer is for this lease, and for no later one.
    found = f"{text.short_path(record.path)}: {'; '.join(objections)}."
    if not ask(f"{found}\nRescue its work and return it anyway?"):
        advice = text.command("treeward", "return", "--force", record.path)
        raise WorkKept(f"worktree not returned: {found}\nTo rescue its work and return it anyway: {advice}")
    release(site, slot, pinned(record), force=True)


def stand_down(slot: Slot, lease_id: str, *, keep_lease: bool) -> None:
    """The reaper is done, and the slot stays as it is."""
    with slot.lock():
        record = slot.require()
        if record.lease and record.lease.id == lease_id:
            # A person who declined to return a shell's slot does not want it freed for them.
            process = None if record.lease.subshell else record.lease.process
            lease = record.lease._replace(process=process, supervised=False, subshell=False)
            slot.write(record._replace(lease=lease if keep_lease else None))


def look(site: Site, slot: Slot, record: Record, scan: Scan, *, history: bool = False) -> Verdict:
    """The verdict for somebody who is giving the slot up, and so may stand in it."""
    return verdicts.judge(site, slot, record, scan, locked=True, caller_counts=False, history=history)


def require_known(verdict: Verdict) -> None:
    if verdict.inspection is None or UNSEEN in verdict.obstacles:
        raise TreewardError(
            f"failed to return worktree {text.short_path(verdict.record.path)}: {verdict.reason(IN_USE)}. "
            "Nothing was touched; see `treeward status`."
        )


def _objections(site: Site, verdict: Verdict, targets: list[Process], scan: Scan) -> list[str]:
    record = verdict.record
    found = [verdict.obstacles[kind] for kind in (DIRTY, UNTRACKED) if kind in verdict.obstacles]
    # An intent is a return that was agreed to, and cut short.
    if record.intent or (found and _would_be_reclaimed(site, verdict, scan)):
        found = []
    if elsewhere := scan.on_other_terminals(targets):
        found.append(f"returning it would end {eviction.names(elsewhere)}, on another terminal")
    if IN_USE in verdict.obstacles and not verdict.processes:
        found.append(verdict.obstacles[IN_USE])
    for holder in record.lease.processes if record.lease else ():
        pid, state = identity.pid_of(holder), identity.liveness(holder)
        if state == identity.UNKNOWN:
            found.append(f"its holder process {pid} cannot be seen from here, and may be alive")
        elif state == identity.ALIVE and not scan.descends_from(pid):
            found.append(f"its holder process {pid} is still running")
    return found


def _would_be_reclaimed(site: Site, verdict: Verdict, scan: Scan) -> bool:
    if not holders.are_gone(verdict.record.lease) or verdict.besides(LOCKED, UNTRACKED):
        return False
    return not look(site, verdict.slot, verdict.record, scan, history=True).besides(LOCKED, UNTRACKED)


def give_back(site: Site, verdict: Verdict) -> None:
    """Under the slot's lock, once every objection is settled and the slot's processes are ended."""
    slot, record = verdict.slot, verdict.record
    base = site.parking_base(record)
    checkout, inspection = verdict.facts()
    eviction.clear_abandoned(record, inspection.locks)
    reset = Clearing(site, slot, record, "return")
    try:
        reset.reset(checkout, inspection, base.commit)
    except VcsError:
        # The base may need what cannot be had now, such as a submodule's new commit.
        if reset.record.intent or record.base_commit in ("", base.commit):
            raise
        base = base._replace(name=record.base, commit=record.base_commit)
        reset.reset(checkout, inspection, base.commit)
    idle = reset.record._replace(lease=None, intent=None, recovery_reason="", recovery_backup="")
    slot.write(idle._replace(base=base.name, base_commit=base.commit))
    if verdict.processes:
        site.notify(f"Spared {eviction.names(verdict.processes)}. The slot is in use until they leave it.")
