"""What stands in the way of ending a lease. Each way that a lease can end is a row of the table below."""

from typing import NamedTuple

from treeward import files, text
from treeward.errors import TreewardError, WorkKept
from treeward.pool import holders
from treeward.pool import verdict as verdicts
from treeward.pool.pool import SlotPool
from treeward.pool.record import LeaseRecord, Record
from treeward.pool.release import processes
from treeward.pool.release.remove import users_lock
from treeward.pool.slot import Slot
from treeward.pool.verdict import DIRTY, IN_USE, LOCKED, MISSING, UNLANDED, UNSEEN, UNTRACKED, Verdict
from treeward.process import identity
from treeward.process.residents import Scan

KEEP = "keep"  # the lease stays, and nothing is touched
ASK = "ask"  # a prompt on a terminal; without one, the lease stays
RESCUE = "rescue"
END = "end"
REFUSE = "refuse"  # as KEEP, and the lease's own processes keep it too


class Ending(NamedTuple):
    """What to do about each thing that can stand in the way."""

    name: str  # what a rescue gives as its reason
    changes: str
    new_files: str
    commits: str  # those that are neither pushed nor merged
    others: str  # a process or writer that is not the lease's own
    overrides: frozenset[str] = frozenset({LOCKED})  # further obstacles that do not stop it

    @property
    def is_unattended(self) -> bool:
        """No holder is alive, so the command that ends its lease is a bystander."""
        return self in (KILLED, HOLDER_DIED, MERGED)

    @property
    def is_holders_own(self) -> bool:
        """The holder itself is ending the lease."""
        return self in (DONE, DISCARD, CLOSED)

    @property
    def reach(self) -> str:
        """Which processes end with the lease."""
        if self.others not in (KEEP, REFUSE):
            return processes.EVERYONE
        return processes.OWN if self.is_holders_own else processes.TAGGED

    def agreed(self) -> "Ending":
        """The same, once every question has been answered with yes."""
        changes, new_files = (RESCUE if each == ASK else each for each in (self.changes, self.new_files))
        others = END if self.others == ASK else self.others
        return self._replace(changes=changes, new_files=new_files, others=others)


RETURN = Ending("return", changes=ASK, new_files=ASK, commits=RESCUE, others=ASK)
FORCE = Ending("return", changes=RESCUE, new_files=RESCUE, commits=RESCUE, others=END)
DISCARD = Ending("return", changes=RESCUE, new_files=RESCUE, commits=RESCUE, others=KEEP)
DONE = Ending("return", changes=KEEP, new_files=KEEP, commits=KEEP, others=KEEP)
IF_CLEAN = Ending("return", changes=KEEP, new_files=KEEP, commits=KEEP, others=REFUSE)
KILLED = Ending("reclaim", changes=KEEP, new_files=KEEP, commits=KEEP, others=KEEP)
HOLDER_DIED = Ending("reclaim", changes=KEEP, new_files=RESCUE, commits=KEEP, others=KEEP)
# A named task outlasts DONE, KILLED and HOLDER_DIED. It ends by `return`, by DISCARD, and by these.
CLOSED = Ending("close", changes=KEEP, new_files=KEEP, commits=KEEP, others=KEEP)  # by its agent's host
PARK = Ending("park", changes=RESCUE, new_files=RESCUE, commits=RESCUE, others=KEEP)
LANDED = Ending("land", changes=KEEP, new_files=KEEP, commits=RESCUE, others=KEEP)
MERGED = Ending("merge", changes=KEEP, new_files=KEEP, commits=RESCUE, others=KEEP)
REMOVAL = "removal"  # the name of the endings that `prune` and `destroy` build from their flags

Objections = dict[str, str]  # a reason for each kind, gravest first


def after_death(lease: LeaseRecord) -> Ending:
    declared = all(each.pid in lease.declared for each in lease.processes)
    return HOLDER_DIED if declared else KILLED


def weigh(pool: SlotPool, slot: Slot, record: Record, ending: Ending) -> tuple[Verdict, Objections]:
    """Judge the slot, and list what this ending may not pass over."""
    scan, unattended = Scan(), ending.is_unattended
    history = ending.commits != RESCUE
    verdict = verdicts.judge(pool, slot, record, scan, locked=True, caller_counts=unattended, history=history)
    passed = {*ending.overrides, IN_USE}
    if ending.name != REMOVAL and ending.changes != KEEP:
        _require_resettable(pool, verdict)
        passed.update(() if ending == PARK else [MISSING])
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
    """If so, `return` must not ask, or its answer would depend on whether another command had run."""
    lease = verdict.record.lease
    if not (lease and holders.are_gone(lease)) or list(verdict.besides(LOCKED)) != [UNTRACKED]:
        return False
    return not weigh(pool, verdict.slot, verdict.record, after_death(lease))[1]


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
    if ending.others == REFUSE:
        tagged = processes.targets(pool, record, scan, processes.TAGGED)
        if running := [*verdict.processes, *verdict.writing, *tagged]:
            return verdicts.used_by(running)
    if ending.others in (ASK, REFUSE):
        return "; ".join(_worth_asking(pool, verdict, scan))
    if IN_USE not in verdict.obstacles:
        return ""
    attended = ending.is_holders_own
    own = processes.belonging(record, scan, ending.reach)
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
    for holder in holders.living(record.lease) if record.lease else ():
        pid, state = holder.pid, identity.liveness(holder)
        if state == identity.UNKNOWN:
            found.append(f"its holder process {pid} cannot be seen from here, and may be alive")
        elif state == identity.ALIVE and not scan.descends_from(pid):
            found.append(f"its holder process {pid} is still running")
    return found
