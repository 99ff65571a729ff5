"""The one command that clears each kind of stuck slot."""

from typing import NamedTuple

from treeward import text
from treeward.pool import verdict as kinds
from treeward.pool.record import Record
from treeward.pool.verdict import Verdict


class Advice(NamedTuple):
    purpose: str
    command: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.purpose}: {text.command(*self.command)}"


def force_return(record: Record) -> Advice:
    return Advice("to rescue its work and free it", ("treeward", "return", "--force", record.path))


def destroy_command(record: Record, *flags: str) -> tuple[str, ...]:
    leased = ("--include-leased",) if record.lease else ()
    return ("treeward", "destroy", record.path, *flags, "--include-unlanded", *leased, "--yes")


def for_slot(verdict: Verdict) -> Advice | None:
    """None if the slot is not stuck."""
    record, found = verdict.record, verdict.obstacles
    if kinds.ORPHANED in found:
        purpose = "if its repository was moved, run treeward status there; else rescue and remove it"
        return Advice(purpose, destroy_command(record))
    if kinds.MISSING in found:
        return force_return(record)._replace(purpose="move it back, or rescue its commits and forget it")
    if kinds.DAMAGED in found:
        mend = "mend it with git worktree repair, or " if record.flavor == "git" else ""
        purpose = f"{mend}rescue its commits and forget it, which leaves its files"
        return Advice(purpose, destroy_command(record, "--include-damaged"))
    if (kinds.UNVERIFIED in found and verdict.inspection is None) or (
        record.intent and record.recovery_reason
    ):
        return Advice("mend the cause, or rescue all of it and remove it", destroy_command(record))
    has_work = not {kinds.LOCKED, kinds.DIRTY, kinds.UNTRACKED, kinds.UNLANDED, kinds.UNVERIFIED}.isdisjoint(
        found
    )
    abandoned = has_work and not record.lease and kinds.IN_USE not in found
    return force_return(record) if abandoned or record.recovery_reason else None
