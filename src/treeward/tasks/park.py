"""Parking a task, which saves all of it and frees its slot, and bringing it back."""

import os
import re

from treeward import files, text
from treeward.errors import TreewardError, WorkKept
from treeward.pool import activity, holders, hooks, runs
from treeward.pool import verdict as verdicts
from treeward.pool.acquire.prepare import require_free_branch
from treeward.pool.acquire.request import LeasedSlot, Origin, Request
from treeward.pool.environment import compose
from treeward.pool.pool import SlotPool
from treeward.pool.record import LeaseRecord
from treeward.pool.release import policy, runners
from treeward.pool.release.end_lease import Condition, end_lease, end_locked
from treeward.pool.rescue import store
from treeward.pool.rescue.parked import Parked
from treeward.pool.rescue.restore import restore
from treeward.pool.slot import Slot
from treeward.pool.task_record import Life
from treeward.tasks import lineage
from treeward.tasks import task as tasks
from treeward.tasks.lineage import Line, Lineage
from treeward.tasks.task import Task
from treeward.vcs import trees
from treeward.vcs.protocol import Base, Checkout


def park(pool: SlotPool, task: Task) -> None:
    with pool.turn("task", task.name), task.slot.lock():
        name, slot, record, lease = tasks.reread(task)
        if (living := holders.living(lease)) and not runners.resting(slot):
            stop = text.command("treeward", "stop", name)
            raise _refusal(name, f"it is being run by process {living[0].pid}. To stop that: {stop}")
        if record.intent:
            raise _refusal(name, "a command was interrupted there; see `treeward status`")
        seen = pool.repository.checkout(record.path, record.worktree_id).inspect(exclusive=False)
        # A rescue keeps a rebase's commits, but not its list of steps.
        if pool.traits.stops_midway and seen.operation not in ("", "merge"):
            raise _refusal(name, f"a {seen.operation} is under way; finish or abort it first")
        if others := runners.strangers(slot, record):
            raise _refusal(name, verdicts.used_by(others))
        runners.dismiss(pool, slot, record)
        if living := holders.living(lease):
            raise _refusal(name, f"it is being run by process {living[0].pid}")
        branch = seen.branch or lease.branch or name
        pool.branches.catch_up(branch, seen.head)
        lease = lease.with_task(name=name)._replace(
            branch=branch, holder=lease.holder or name, process=None, sharers=[]
        )
        line = Lineage(pool).note(Line(record.base, lease._replace(recovered=False), record.path), seen.head)
        record = slot.write(lineage.stored(record, line)._replace(recovery_reason=""))
        if objections := end_locked(pool, slot, record, policy.PARK):
            raise _refusal(name, "; ".join(objections.values()))


def _refusal(name: str, reason: str) -> WorkKept:
    return WorkKept(f"{text.printable(name)} was not parked: {reason}")


def head_of(pool: SlotPool, parked: Parked) -> str:
    """The commit that it would come back at. Uncommitted files belong with the one they were written on."""
    branches, branch = pool.branches, parked.lease.branch
    tip = "" if parked.changed else branches.tips(branch, "").local
    follows = branches.has_left(tip, parked.head) and parked.entry.read().branch == branch
    return tip if follows else parked.head


def unpark(pool: SlotPool, parked: Parked, request: Request, *, on_branch: bool = True) -> LeasedSlot:
    """The task gets its old slot if that is free, and its old lease in any case."""
    branch, old = parked.lease.branch, parked.slot
    if on_branch:
        require_free_branch(pool, branch)
    moved = pool.branches.has_left(pool.repository.find_branch(branch, ""), parked.head)
    head = head_of(pool, parked)
    at_tip = head != parked.head
    # Where the work is a commit of its own, it can stay the branch's though that has moved on.
    keeps_branch = pool.traits.commits_working_copy
    last = next((record for slot, record in pool.slots() if slot.directory == old), None)
    untouched = bool(last and last.previous == parked.lease.id)

    def finish(slot_directory: str, checkout: Checkout) -> None:
        if on_branch and (at_tip or not moved or keeps_branch):
            checkout.switch(branch)
        for name in files.names_in(activity.directory(parked.entry.directory)):
            source, place = activity.directory(parked.entry.directory), activity.directory(slot_directory)
            trees.duplicate(f"{source}/{name}", f"{place}/{name}", link=False)

    history = Lineage(pool)
    line = history.note(Line.of(parked), head)
    project = parked.lease.task.project or compose.first_of(Slot(old), parked.store)
    lease = _continuing(line.lease.with_task(checked="", project=project), continues=False)
    request = request._replace(
        holder=request.holder._replace(label=lease.holder),
        origin=Origin(known_base=Base(line.base, history.base(line.base).onto)),
        earlier=lease,
        prefer=os.path.basename(old),
        resume=False,
    )
    leased = restore(pool, parked.entry, request, commit=head if at_tip else "", finish=finish)
    parked.end()
    runs.forget(parked.entry.directory)
    if on_branch and moved and not at_tip and (keeps_branch or parked.entry.read().branch == branch):
        place = "the commit that it had," if keeps_branch else "a detached HEAD at"
        pool.notify(
            f"The branch {text.printable(branch)} has moved since the task was parked, so its files are back "
            f"on {place} {parked.head[:10]}."
        )
    _mention_old_ports(pool, parked, leased)
    if not parked.entry.measure()[1] and _has_only_what_came_back(pool, parked):
        store.drop_all([store.Rescue(parked.entry, parked.entry.read())])
    if parked.lease.agent.continues and untouched and leased.slot.directory == old:
        with leased.slot.lock():
            lease = _continuing(leased.lease, continues=True)
            leased = leased.now(leased.slot.write(leased.slot.require()._replace(lease=lease)))
    return leased


def _continuing(lease: LeaseRecord, *, continues: bool) -> LeaseRecord:
    return lease._replace(agent=lease.agent._replace(continues=continues))


def _mention_old_ports(pool: SlotPool, parked: Parked, leased: LeasedSlot) -> None:
    """They are another task's now."""
    if leased.record.port == parked.port:
        return
    old, saved = (
        re.compile(rb"\b(%b)\b" % b"|".join(b"%d" % (parked.port + each) for each in range(10))),
        parked.entry.files,
    )
    settings = (path for path in parked.entry.read().paths if os.path.isfile(f"{saved}/{path}"))
    small = (
        path
        for path in settings
        if os.path.getsize(f"{saved}/{path}") < 1 << 16 and os.access(f"{saved}/{path}", os.R_OK)
    )
    if naming := [path for path in small if old.search(files.read_bytes(f"{saved}/{path}") or b"")]:
        pool.notify(
            f"Its ports now begin at {leased.record.port}, and not at {parked.port}. "
            f"Change the old ones in {text.some(naming)}."
        )


def _has_only_what_came_back(pool: SlotPool, parked: Parked) -> bool:
    """A restore brings back one line of commits. Any that the task had left behind stay in the rescue."""
    others = set(parked.entry.read().commits) - {parked.head}
    working_copies = 1 if pool.traits.commits_working_copy else 0
    return len(others) <= working_copies


def end_parked(pool: SlotPool, parked: Parked, *, force: bool) -> None:
    """`treeward return`, for a task that has no slot."""
    if parked.changed and not force:
        advice = text.command("treeward", "return", "--force", parked.name)
        raise WorkKept(
            f"{text.printable(parked.name)} is parked with uncommitted work: {text.some(parked.changed)}.\n"
            f"To end it and keep that as a rescue: {advice}"
        )
    if hooks.commands(pool, "task_end") and parked.lease.task.life != Life.ENDED:
        # The hook needs the task's own files. In the main checkout, it would clean up after the user.
        leased = unpark(pool, parked, Request(fetch=False), on_branch=False)
        end_lease(pool, leased.slot, policy.FORCE, Condition(leased.lease.id))
        return
    lineage.record_return(pool, Line.of(parked), head_of(pool, parked))
    parked.end()
    runs.forget(parked.entry.directory)
    saved = parked.entry.read()
    has_more = parked.changed or saved.commits or saved.staged or files.names_in(parked.entry.metadata)
    if parked.entry.notes().only_output and not has_more:
        store.set_aside(store.Rescue(parked.entry, saved))
        return
    pool.notify(
        f"What was parked stays as a rescue: {text.command('treeward', 'rescue', 'restore', parked.entry.id)}"
    )


def require_slot(task: Task | Parked) -> Task:
    if isinstance(task, Parked):
        advice = text.command("treeward", "resume", task.name)
        raise TreewardError(f"{text.printable(task.name)} is parked. To bring it back: {advice}")
    return task
