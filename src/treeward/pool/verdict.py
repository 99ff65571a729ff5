"""Judging a slot: whether it is in use, and what work it holds. Every command goes by this verdict."""

import os
from enum import StrEnum, auto
from typing import NamedTuple

from treeward import files, text, writers
from treeward.errors import ProcessUnknown, TreewardError
from treeward.pool.pool import SlotPool
from treeward.pool.record import Record
from treeward.pool.slot import Slot
from treeward.process.entry import Process
from treeward.process.residents import Scan
from treeward.vcs import markers
from treeward.vcs.protocol import Checkout, Damaged, Inspection, NoRepository


class Obstacle(StrEnum):
    """What can stand in the way of reusing, returning or removing a slot."""

    ORPHANED = auto()
    MISSING = auto()
    DAMAGED = auto()
    UNSEEN = auto()  # we cannot tell who is in it
    IN_USE = "in-use"
    UNVERIFIED = auto()  # we cannot tell what work is in it
    LOCKED = auto()
    DIRTY = auto()
    UNTRACKED = auto()
    UNLANDED = auto()
    # No verdict has the rest. These two keep a lease from ending:
    HELD = auto()  # another holder still has it
    TASK = auto()  # it is a named task, which outlasts its holders
    # And these keep a slot from being removed:
    LEASED = auto()
    UNREACHABLE = auto()  # its remote is
    NEEDED = auto()  # by the clone's hooks or settings
    KEPT = auto()  # by `git worktree lock`, which no flag overrides
    HERE = auto()  # the caller stands in it, which no flag overrides either
    FAILED = auto()


Obstacles = dict[Obstacle, str]  # a reason for each kind, gravest first
CALLER_INSIDE = "it is in use by this command or its shell"


class Verdict(NamedTuple):
    """What stands in the way of reusing a slot, apart from its lease. `get` takes one with no obstacle."""

    slot: Slot
    record: Record
    obstacles: Obstacles
    processes: list[Process]  # those inside, less the caller's own
    checkout: Checkout | None = None
    inspection: Inspection | None = None
    writing: tuple[Process, ...] = ()  # those with a file there open for writing, less the caller's own
    writer: writers.Observation | None = None  # an agent that holds its writer lock
    caller_inside: bool = False  # set only if the caller counts

    def besides(self, *kinds: Obstacle) -> Obstacles:
        return {kind: reason for kind, reason in self.obstacles.items() if kind not in kinds}

    def reason(self, *besides: Obstacle) -> str:
        return next(iter(self.besides(*besides).values()), "")

    def facts(self) -> tuple[Checkout, Inspection]:
        """For acting on the slot. Raises if they are not known."""
        if self.checkout is None or self.inspection is None:
            raise TreewardError(f"slot {self.slot.name} was left as it is: {self.reason(Obstacle.IN_USE)}")
        return self.checkout, self.inspection


def judge(
    pool: SlotPool,
    slot: Slot,
    record: Record,
    scan: Scan,
    *,
    locked: bool = False,
    caller_counts: bool = True,
    stop_if_used: bool = False,
    history: bool = True,
    other_base: str = "",
) -> Verdict:
    """`locked` says that the caller holds the slot's lock. Without `history`, commits are not examined."""
    obstacles: Obstacles = {}
    checkout = _open_checkout(pool, slot, record, obstacles)
    verdict = _with_users(Verdict(slot, record, obstacles, [], checkout), scan, caller_counts)
    if checkout is None or (obstacles and stop_if_used):
        return verdict
    try:
        inspection = checkout.inspect(exclusive=locked and not obstacles)
        verdict = verdict._replace(inspection=inspection)
        obstacles.update(_unfinished(inspection))
        if history and not _is_pushed_or_merged(pool, record, inspection.head, other_base):
            base = text.printable(record.base or "the base")
            obstacles[Obstacle.UNLANDED] = f"HEAD is not contained in {base} or in any remote branch"
    except (TreewardError, OSError) as error:
        obstacles[Obstacle.UNVERIFIED] = f"it cannot be verified: {error}"
    return verdict


def glance(pool: SlotPool, slot: Slot, record: Record, scan: Scan) -> Verdict:
    """For listing a leased slot without its work. Nothing may be changed on the strength of it."""
    obstacles: Obstacles = {}
    checkout = _open_checkout(pool, slot, record, obstacles)
    verdict = _with_users(Verdict(slot, record, obstacles, []), scan, caller_counts=True)
    try:
        seen = checkout.glance() if checkout else None
    except (TreewardError, OSError) as error:
        seen, obstacles[Obstacle.UNVERIFIED] = None, f"it cannot be verified: {error}"
    obstacles.update(_unfinished(seen) if seen else {})
    return verdict._replace(inspection=seen)


def _open_checkout(pool: SlotPool, slot: Slot, record: Record, obstacles: Obstacles) -> Checkout | None:
    try:
        repository = pool.repository
        if markers.slot_of(record.path) not in ("", slot.directory):
            raise Damaged("its record is a copy, and the checkout that it names belongs to another slot")
        if os.path.lexists(record.path):
            return repository.checkout(record.path, record.worktree_id)
        obstacles[Obstacle.MISSING] = "its directory is gone"
    except NoRepository as error:
        if os.path.lexists(record.path) and not markers.is_orphan(record.path):
            obstacles[Obstacle.DAMAGED] = f"{error}, and the directory is no longer a checkout of it"
        else:
            obstacles[Obstacle.ORPHANED] = str(error)
    except (Damaged, OSError) as error:
        if _lost_its_registration(pool, slot, record):
            obstacles[Obstacle.ORPHANED] = (
                "its repository no longer knows it, and may be a new clone in the same place"
            )
        else:
            obstacles[Obstacle.DAMAGED] = str(error)
    return None


def _lost_its_registration(pool: SlotPool, slot: Slot, record: Record) -> bool:
    """The directory is still provably the one that was made for this slot."""
    if files.has_symlink(record.path):
        return False
    if pool.traits.locates_checkouts:
        return markers.is_orphan(record.path) and markers.git_dir_of(record.path).endswith(
            f"/{record.worktree_id}"
        )
    known = (each.worktree_id for each in pool.repository.registrations())
    return markers.slot_of(record.path) == slot.directory and record.worktree_id not in known


def _with_users(verdict: Verdict, scan: Scan, caller_counts: bool) -> Verdict:
    """The one place that decides whether a slot is in use."""
    path, obstacles = verdict.record.path, verdict.obstacles
    try:
        inside = scan.inside(path)
        others, writing = scan.others(inside), scan.others(scan.writing(path))
    except ProcessUnknown as error:
        obstacles[Obstacle.UNSEEN] = str(error)
        return verdict
    seen = writers.observe(path)
    held = seen.state == writers.HELD and (caller_counts or not scan.descends_from(seen.pid))
    caller_inside = caller_counts and len(inside) > len(others)
    if others or writing:
        obstacles[Obstacle.IN_USE] = used_by([*others, *writing])
    elif caller_inside:
        obstacles[Obstacle.IN_USE] = CALLER_INSIDE
    elif held:
        obstacles[Obstacle.IN_USE] = written_by(seen)
    if seen.state == writers.UNAVAILABLE and seen.supported:
        obstacles[Obstacle.UNSEEN] = "its writer lock cannot be observed"
    return verdict._replace(
        processes=others, writing=tuple(writing), writer=seen if held else None, caller_inside=caller_inside
    )


def used_by(processes: list[Process]) -> str:
    return f"it is in use by {text.some([str(each) for each in dict.fromkeys(processes)])}"


def written_by(writer: writers.Observation) -> str:
    return f"it is in use by its writer, {text.printable(writer.holder)}"


def _unfinished(inspection: Inspection) -> Obstacles:
    found: Obstacles = {}
    if inspection.locks:
        found[Obstacle.LOCKED] = f"git's lock file {text.short_path(inspection.locks[0])} exists"
    work = [f"a {inspection.operation} is under way"] if inspection.operation else []
    work += [f"it has tracked changes: {text.some(inspection.changed, 10)}"] if inspection.changed else []
    if work:
        found[Obstacle.DIRTY] = ", and ".join(work)
    if inspection.untracked:
        found[Obstacle.UNTRACKED] = f"it has untracked files: {text.some(inspection.untracked, 10)}"
    return found


def _is_pushed_or_merged(pool: SlotPool, record: Record, head: str, other_base: str) -> bool:
    if head in ("", record.start):
        return True
    bases = dict.fromkeys((record.base, other_base or pool.config.base_branch or record.base))
    return any(pool.repository.is_pushed_or_merged(head, base, pool.remote) for base in bases)
