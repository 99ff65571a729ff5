"""Ending the tasks whose work is done: they are idle and clean, and the base has their commits."""

from treeward import text
from treeward.pool import holders
from treeward.pool.pool import SlotPool
from treeward.pool.record import Record
from treeward.pool.release import policy
from treeward.pool.release.end_lease import end_locked
from treeward.pool.slot import Slot
from treeward.vcs import branches as vcs_branches


def end_if_merged(pool: SlotPool, slot: Slot, record: Record) -> bool:
    """Under the slot's lock. Whether the task has ended."""
    lease = record.lease
    if not (lease and lease.task) or record.intent or holders.living(lease):
        return False
    branches = vcs_branches.of(pool.repository)
    pool.repository.checkout(record.path, record.worktree_id)  # raises if the slot is damaged
    head, tips = branches.head_of(record.path), branches.tips(record.base, pool.remote).commits
    state = " ".join([head, *tips])
    if state == lease.checked or not (head and tips):  # a stale note could only put the ending off
        return False
    if not (pool.repository.is_merged(head, tips) and has_own_commits(pool, record, head)):
        unmerged = all(pool.repository.commits_ahead(head, tip) for tip in tips)
        own = head if unmerged else lease.own_commit
        slot.write(record._replace(lease=lease._replace(checked=state, own_commit=own)))
        return False
    if end(pool, slot, record, policy.MERGED):
        return False
    pool.notify(
        f"The task {text.printable(lease.task)} has ended: {text.printable(record.base)} has its commits."
    )
    return True


def has_own_commits(pool: SlotPool, record: Record, head: str) -> bool:
    """A task that has only pulled the base is contained in it too, and has yet to do its work."""
    branches = vcs_branches.of(pool.repository)
    tips = branches.tips(record.base, pool.remote).commits
    if all(pool.repository.commits_ahead(head, tip) for tip in tips):
        return True
    own = record.lease.own_commit if record.lease else ""
    return bool(own and pool.repository.is_merged(own, tips)) or branches.committed_here(record.path, head)


def end(pool: SlotPool, slot: Slot, record: Record, ending: policy.Ending) -> str:
    """End the task, and delete its branch if `land` has merged it. Returns why it was kept, or ""."""
    branches = vcs_branches.of(pool.repository)
    head = branches.head_of(record.path)
    if objections := end_locked(pool, slot, record, ending):
        return next(iter(objections.values()))
    if record.lease and record.lease.landed and record.lease.branch:
        branches.delete(record.lease.branch, head)
    return ""
