"""Telling the user about a slot that they have taken."""

from treeward import text
from treeward.agents import registry
from treeward.cli import output
from treeward.pool.operations import LeasedSlot


def banner(verb: str, leased: LeasedSlot, advice: str = "") -> str:
    record = leased.record
    if leased.resumed:
        return f"Resumed worktree at {text.short_path(record.path)}.{advice} It is as it was left."
    origin = f" Base: {text.printable(record.base)} at {record.base_commit[:10]}." if record.base else ""
    return f"{verb} worktree at {text.short_path(record.path)}.{advice}{origin}"


def tidy_after_removal() -> None:
    for notice in registry.forget_removed_slots():
        output.say(notice)


def hand_over(leased: LeasedSlot, as_json: bool) -> None:
    record, lease = leased.record, leased.lease
    for notice in registry.prepare_slot(record.path, record.repo):
        output.say(notice)
    output.say(banner("Leased", leased))
    output.say(f"When you are done: {text.command('treeward', 'return', record.path)}")
    if not as_json:
        output.emit_path(record.path)
        return
    output.emit_json(
        {
            "path": record.path,
            "lease_id": lease.id,
            "lease_holder": lease.holder,
            "leased_at": lease.since,
            "base_branch": record.base,
            "name": leased.slot.name,
            "port": record.port,
            "new": leased.new,
            "resumed": leased.resumed,
        }
    )
