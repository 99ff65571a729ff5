"""The one way that a lease ends. Each way of ending it is a row of the table below."""

from collections.abc import Callable
from typing import NamedTuple

from treeward import files, text
from treeward.errors import TreewardError, VcsError, WorkKept
from treeward.pool import holders, hooks
from treeward.pool import verdict as verdicts
from treeward.pool.pool import SlotPool
from treeward.pool.record import LeaseRecord, Record
from treeward.pool.release import processes
from treeward.pool.release.reset import Clearing, users_lock
from treeward.pool.repair import repair
from treeward.pool.slot import Slot
from treeward.pool.verdict import DIRTY, IN_USE, LOCKED, MISSING, UNLANDED, UNSEEN, UNTRACKED, Verdict
from treeward.process import identity
from treeward.process.identity import Identity
from treeward.process.residents import Scan

KEEP = "keep"  # the lease stays, and nothing is touched
ASK = "ask"  # a prompt on a terminal; without one, the lease stays
RESCUE = "rescue"
END = "end"

HELD = "held"  # an objection beside a verdict's obstacles: another holder still has the lease
_PRECONDITION = "failed to return worktree: lease precondition failed"


class Ending(NamedTuple):
    """What to do about each thing that can stand in the way."""

    name: str  # what a rescue gives as its reason
    changes: str
    new_files: str
    commits: str  # those that have not landed
    others: str  # a process or writer that is not the lease's own
    overrides: frozenset[str] = frozenset({LOCKED})  # further obstacles that do not stop it

    def agreed(self) -> "Ending":
        """The same, once every question has been answered with yes."""
        changes, new_files = (RESCUE if each == ASK else each for each in (self.changes, self.new_files))
        others = END if self.others == ASK else self.others
        return self._replace(changes=changes, new_files=new_files, others=others)


RETURN = Ending("return", changes=ASK, new_files=ASK, commits=RESCUE, others=ASK)
FORCE = Ending("return", changes=RESCUE, new_files=RESCUE, commits=RESCUE, others=END)
DISCARD = Ending("return", changes=RESCUE, new_files=RESCUE, commits=RESCUE, others=KEEP)
DONE = Ending("return", changes=KEEP, new_files=KEEP, commits=KEEP, others=KEEP)
KILLED = Ending("reclaim", changes=KEEP, new_files=KEEP, commits=KEEP, others=KEEP)
HOLDER_DIED = Ending("reclaim", changes=KEEP, new_files=RESCUE, commits=KEEP, others=KEEP)
REMOVAL = "removal"  # the name of the endings that `prune` and `destroy` build from their flags

Objections = dict[str, str]  # a reason for each kind, gravest first


class ConditionFailed(TreewardError):
    pass


class Condition(NamedTuple):
    """Which lease the caller means. An empty id means "no lease"; None asks for nothing."""

    lease_id: str | None = None
    holder: str | None = None

    @classmethod
    def of(cls, record: Record) -> "Condition":
        return cls(record.lease.id if record.lease else "")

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


def after_death(lease: LeaseRecord) -> Ending:
    declared = all(identity.pid_of(each) in lease.declared for each in lease.processes)
    return HOLDER_DIED if declared else KILLED


def end_lease(
    pool: SlotPool,
    slot: Slot,
    ending: Ending,
    condition: Condition,
    *,
    leaver: Identity | None = None,
    ask: Callable[[str], bool] = lambda question: False,
) -> Objections:
    """End the lease, or say why the table keeps it. Raises WorkKept if a question is answered with no.

    `leaver` is the holder that is done with the slot. The lease outlasts it if it has other holders.
    """
    seen = slot.read()
    if seen is None and condition != Condition():
        raise ConditionFailed(f"{_PRECONDITION}: slot {slot.name} is gone")
    with slot.lock():
        current = slot.require()
        if current.lease is None and condition.lease_id and condition.lease_id == current.reclaimed:
            return {}  # another command saw the holder's death first
        condition.check(current)
        if seen and current.lease and Condition.of(current) != Condition.of(seen):
            pool.notify(f"Slot {slot.name} came back and went to a new holder meanwhile, who keeps it.")
            return {}
        record = repair(pool, slot, current, leave_reset=True)
        if record is None:
            return {}
        if leaver and record.lease and (reason := _leave_to_others(slot, record, record.lease, leaver)):
            return {HELD: reason}
        objections = end_locked(pool, slot, record, ending)
    if not objections or ending.changes != ASK:
        return objections
    # Nobody queues behind a prompt. The answer is for this lease, and for no later one.
    found = f"{text.short_path(record.path)}: {'; '.join(objections.values())}."
    if not ask(f"{found}\nRescue its work and return it anyway?"):
        advice = text.command("treeward", "return", "--force", record.path)
        raise WorkKept(f"worktree not returned: {found}\nTo rescue its work and return it anyway: {advice}")
    return end_lease(pool, slot, ending.agreed(), Condition.of(record))


def end_locked(pool: SlotPool, slot: Slot, record: Record, ending: Ending) -> Objections:
    """`end_lease`, for a caller that holds the slot's lock and has read the record under it."""
    verdict, objections = _settle(pool, slot, record, ending)
    if objections:
        if record.lease and record.lease.supervised and ending.others == KEEP:  # its reaper is done
            slot.write(record._replace(lease=record.lease._replace(supervised=False)))
    elif ending.name == REMOVAL or MISSING in verdict.obstacles:
        Clearing(pool, slot, record._replace(intent=None), ending.name).remove(verdict)
    elif verdict.processes and ending.others == KEEP:
        # Only spared programs are left, such as an editor. The next hand-out resets the slot after them.
        slot.write(record._replace(lease=None, recovery_reason=""))
        pool.notify(f"Spared {processes.names(verdict.processes)}. The slot is in use until they leave it.")
    else:
        _reset(pool, verdict, ending)
    return objections


def way_out(record: Record) -> str:
    return f"to rescue its work and free it: {text.command('treeward', 'return', '--force', record.path)}"


def _settle(pool: SlotPool, slot: Slot, record: Record, ending: Ending) -> tuple[Verdict, Objections]:
    """Judge the slot, run the hooks, end the processes, and judge again if that may have changed it."""
    verdict, objections = _weigh(pool, slot, record, ending)
    if objections:
        # A holder's own processes end with it even so, and one of them may have been the objection.
        holder_left = ending in (DONE, DISCARD) or (_is_unattended(ending) and _was_supervised(record))
        ended = holder_left and processes.evict(pool, record, processes.OWN)
        return _settle(pool, slot, record, ending) if ended else (verdict, objections)
    hooked = verdict.checkout is not None and hooks.run_pre_return(pool, slot, record)
    if verdict.checkout and ending.name == REMOVAL:
        hooked |= hooks.run_parting(pool, "pre_destroy", slot, record)
    if processes.evict(pool, record, _reach(ending)) or hooked:
        # A slot can be reset around what was spared, but it cannot be removed.
        again = ending._replace(others=KEEP) if ending.name == REMOVAL else ending.agreed()
        return _weigh(pool, slot, record, again)
    if ending.name == REMOVAL and IN_USE in verdict.obstacles:
        return verdict, {IN_USE: verdict.obstacles[IN_USE]}
    return verdict, {}


def _is_unattended(ending: Ending) -> bool:
    """The holder is dead, so the command that ends its lease is a bystander."""
    return ending in (KILLED, HOLDER_DIED)


def _was_supervised(record: Record) -> bool:
    return bool(record.lease and record.lease.supervised)


def _reach(ending: Ending) -> str:
    if ending.others != KEEP:
        return processes.EVERYONE
    return processes.OWN if ending in (DONE, DISCARD) else processes.TAGGED


def _weigh(pool: SlotPool, slot: Slot, record: Record, ending: Ending) -> tuple[Verdict, Objections]:
    scan, unattended = Scan(), _is_unattended(ending)
    history = ending.commits != RESCUE
    verdict = verdicts.judge(pool, slot, record, scan, locked=True, caller_counts=unattended, history=history)
    passed = {*ending.overrides, IN_USE}
    if ending.name != REMOVAL and ending.changes != KEEP:
        _require_resettable(pool, verdict)
        passed.add(MISSING)
    table = {DIRTY: ending.changes, UNTRACKED: ending.new_files, UNLANDED: ending.commits}
    passed.update(kind for kind, action in table.items() if action == RESCUE)
    # An intent is a return that was agreed to, and cut short.
    if ending == RETURN and (record.intent or _sweep_would_free(pool, verdict)):
        passed.update(table)
    if ending == HOLDER_DIED and _new_files_are_needed(verdict):
        passed.discard(UNTRACKED)
    others = _others(pool, verdict, ending, scan)
    return verdict, {**verdict.besides(*passed), **({IN_USE: others} if others else {})}


def _require_resettable(pool: SlotPool, verdict: Verdict) -> None:
    if MISSING in verdict.obstacles:
        if lock := users_lock(pool, verdict.record):  # its disk may only be unmounted
            raise WorkKept(f"worktree not returned: its directory is gone, and {lock}")
    elif verdict.inspection is None or UNSEEN in verdict.obstacles:
        raise TreewardError(
            f"failed to return worktree {text.short_path(verdict.record.path)}: {verdict.reason(IN_USE)}. "
            "Nothing was touched; see `treeward status`."
        )


def _sweep_would_free(pool: SlotPool, verdict: Verdict) -> bool:
    """Then a cleanup script gets the same answer whether or not another command has come first."""
    lease = verdict.record.lease
    if not (lease and holders.are_gone(lease)) or list(verdict.besides(LOCKED)) != [UNTRACKED]:
        return False
    return not _weigh(pool, verdict.slot, verdict.record, after_death(lease))[1]


def _new_files_are_needed(verdict: Verdict) -> bool:
    if UNTRACKED not in verdict.obstacles:
        return False
    checkout, inspection = verdict.facts()
    new = [path.rstrip("/") for path in inspection.untracked]
    return any(files.within(needed, path) for needed in checkout.dependents() for path in new)


def _others(pool: SlotPool, verdict: Verdict, ending: Ending, scan: Scan) -> str:
    """Who else is there that this ending may not pass over, or ""."""
    record = verdict.record
    if ending.others == END or UNSEEN in verdict.obstacles:
        return ""
    if ending.others == ASK:
        return "; ".join(_worth_asking(pool, verdict, scan))
    if IN_USE not in verdict.obstacles:
        return ""
    attended = ending in (DONE, DISCARD)
    own = processes.belonging(record, scan, _reach(ending))
    if not attended:  # what still stands in a dead holder's slot may be an agent that has outlived it
        own = [each for each in own if each not in verdict.processes]
    ending_too = processes.less_spared(pool, record, own)
    spared = [each for each in own if each not in ending_too] if attended else []
    harmless = {*ending_too, *spared}.difference(scan.on_other_terminals(spared))
    if strangers := [each for each in (*verdict.processes, *verdict.writing) if each not in harmless]:
        return verdicts.used_by(strangers)
    if verdict.writer and verdict.writer.pid not in [each.pid for each in ending_too]:
        return verdicts.written_by(verdict.writer)
    return verdicts.CALLER_INSIDE if verdict.caller_inside else ""


def _worth_asking(pool: SlotPool, verdict: Verdict, scan: Scan) -> list[str]:
    record, found = verdict.record, []
    targets = processes.targets(pool, record, scan, processes.EVERYONE)
    if elsewhere := scan.on_other_terminals(targets):
        found.append(f"returning it would end {processes.names(elsewhere)}, on another terminal")
    if visitors := scan.on_other_terminals([each for each in verdict.processes if each not in targets]):
        found.append(f"{verdicts.used_by(visitors)}, on another terminal")
    if writing := [each for each in verdict.writing if each not in targets]:
        found.append(f"a file there is open for writing in {processes.names(writing)}")
    if verdict.writer:
        found.append(verdicts.written_by(verdict.writer))
    for holder in record.lease.processes if record.lease else ():
        pid, state = identity.pid_of(holder), identity.liveness(holder)
        if state == identity.UNKNOWN:
            found.append(f"its holder process {pid} cannot be seen from here, and may be alive")
        elif state == identity.ALIVE and not scan.descends_from(pid):
            found.append(f"its holder process {pid} is still running")
    return found


def _leave_to_others(slot: Slot, record: Record, lease: LeaseRecord, leaver: Identity) -> str:
    """Why a lease that has several holders outlasts this one, or ""."""
    staying = [each for each in holders.living(lease) if each != leaver]
    if lease.process is None:
        slot.write(record._replace(lease=lease._replace(sharers=staying)))
        return "it was resumed with no holder process, so it lasts until it is returned"
    if not staying:
        return ""
    slot.write(record._replace(lease=lease._replace(process=staying[0], sharers=staying[1:])))
    return f"its holder process {identity.pid_of(staying[0])} is still running"


def _reset(pool: SlotPool, verdict: Verdict, ending: Ending) -> None:
    slot, record = verdict.slot, verdict.record
    checkout, inspection = verdict.facts()
    processes.clear_abandoned(record, inspection.locks)
    reset = Clearing(pool, slot, record, ending.name)
    if _is_unattended(ending):
        # A bystander should not wait for a checkout, so the slot stays at its own commit.
        reset.reset(checkout, inspection, inspection.head or record.base_commit, in_place=True)
        backup = reset.entry.files if reset.entry.exists() else ""
        idle = reset.record._replace(
            recovery_backup=backup, reclaimed=record.lease.id if record.lease else ""
        )
    else:
        base = pool.parking_base(record)
        try:
            reset.reset(checkout, inspection, base.commit)
        except VcsError:
            # The base may need what cannot be had now, such as a submodule's new commit.
            if reset.record.intent or record.base_commit in ("", base.commit):
                raise
            base = base._replace(name=record.base, commit=record.base_commit)
            reset.reset(checkout, inspection, base.commit)
        idle = reset.record._replace(recovery_backup="", base=base.name, base_commit=base.commit)
    slot.write(idle._replace(lease=None, intent=None, recovery_reason=""))
    if staying := list(dict.fromkeys([*verdict.processes, *verdict.writing])):
        pool.notify(f"Spared {processes.names(staying)}. The slot is in use until they leave it.")
