"""Ending the tasks whose work is done: they are idle and clean, and the base has their commits."""

from treeward import text
from treeward.pool import holders
from treeward.pool.pool import SlotPool
from treeward.pool.record import Record
from treeward.pool.release import policy
from treeward.pool.release.end_lease import end_locked
from treeward.pool.slot import Slot
from treeward.tasks import force_pushes, lineage
from treeward.tasks.journal import Fate
from treeward.tasks.lineage import Line, Lineage
from treeward.tasks.pull_requests import last_seen
from treeward.vcs.branches import Own
from treeward.vcs.history.commits import Commits


def end_if_merged(pool: SlotPool, slot: Slot, record: Record, history: Lineage | None = None) -> bool:
    """Under the slot's lock. Whether the task has ended."""
    lease = record.lease
    if not (lease and lease.task) or record.intent or holders.living(lease):
        return False
    pool.repository.checkout(record.path, record.worktree_id)  # raises if the slot is damaged
    history, head = history or Lineage(pool), pool.branches.head_of(record.path)
    line = history.followed(Line.of(record))
    merged = last_seen.entry(pool.store, lease.task_id, lease.branch).merged
    state = " ".join(filter(None, [head, *history.tips(line.base).commits, merged]))
    if not head or (state == lease.task.checked and line == Line.of(record)):  # a stale note only puts it off
        return False
    own = history.own(line, head)
    is_whole = history.is_done(line, own)
    is_done = is_whole or is_merged_with_more(pool, history, line, own)
    line = history.noted(line, own)
    if not is_done:
        slot.write(lineage.stored(record, line._replace(lease=line.lease.with_task(checked=state))))
        return False
    base = history.base(line.base)
    if end(pool, slot, lineage.stored(record, line), policy.MERGED, base.onto):
        return False
    name, onto = text.printable(lease.task.name), text.printable(line.base)
    changed = "" if is_whole else f", with somebody else's changes. It was at {head[:10]}"
    pool.notify(f"The task {name} has ended: {onto} has its commits{changed}.")
    return True


def is_merged_with_more(pool: SlotPool, history: Lineage, line: Line, own: Own) -> bool:
    """A reviewer may have changed the task's lines by a commit or an amend, and the base has only theirs."""
    merged = last_seen.entry(pool.store, line.lease.task_id, line.lease.branch).merged
    if not ((own.behind or merged) and line.lease.branch and history.has_worked(line, own)):
        return False
    tip = merged or history.tips(line.lease.branch).remote
    commits = Commits(pool.branches, pool.branches.git_dir)
    if tip in ("", own.head) or not commits.git.resolve(f"{tip}^{{commit}}"):
        return False
    if not history.is_merged(line, history.own(line, tip)):
        return False
    if not commits.between([tip], [own.head]):
        return True
    found = force_pushes.of_task(pool, history, line, own)
    # A branch that was only wound back to the base has had none of its work merged.
    was_merged = merged or commits.between(history.base(line.base).tips, [tip])
    return bool(was_merged and found and found.tip == tip and found.is_clear and not found.later)


def end(pool: SlotPool, slot: Slot, record: Record, ending: policy.Ending, base_tip: str = "") -> str:
    """End the task, and delete its branch if `land` has merged it. Returns why it was kept, or ""."""
    branches = pool.branches
    head = branches.head_of(record.path)
    if objections := end_locked(pool, slot, record, ending):
        return next(iter(objections.values()))
    if ending == policy.MERGED:  # a landing has recorded itself
        lineage.record_end(pool, Line.of(record), Fate.MERGED, head, base_tip)
    if record.lease and record.lease.task.landed and record.lease.branch:
        branches.delete(record.lease.branch, head)
    return ""
