"""The one command that clears each kind of stuck slot."""

from typing import NamedTuple

from treeward import text
from treeward.pool.record import Record
from treeward.pool.verdict import Obstacle, Verdict
from treeward.vcs import traits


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
    if Obstacle.ORPHANED in found:
        purpose = "if its repository was moved, run treeward status there; else rescue and remove it"
        return Advice(purpose, destroy_command(record))
    if Obstacle.MISSING in found:
        return force_return(record)._replace(purpose="move it back, or rescue its commits and forget it")
    if Obstacle.DAMAGED in found:
        repair = traits.of(record.flavor).repair_command
        mend = f"mend it with {repair}, or " if repair else ""
        purpose = f"{mend}rescue its commits and forget it, which leaves its files"
        return Advice(purpose, destroy_command(record, "--include-damaged"))
    if (Obstacle.UNVERIFIED in found and verdict.inspection is None) or (
        record.intent and record.recovery_reason
    ):
        return Advice("mend the cause, or rescue all of it and remove it", destroy_command(record))
    has_work = not {
        Obstacle.LOCKED,
        Obstacle.DIRTY,
        Obstacle.UNTRACKED,
        Obstacle.UNLANDED,
        Obstacle.UNVERIFIED,
    }.isdisjoint(found)
    abandoned = has_work and not record.lease and Obstacle.IN_USE not in found
    return force_return(record) if abandoned or record.recovery_reason else None
