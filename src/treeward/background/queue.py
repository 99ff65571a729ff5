"""`max_working`. Each queued task's own runner waits for its place, so there is no daemon."""

from treeward.pool import bell, runs
from treeward.pool.pool import SlotPool
from treeward.pool.runs import Phase, Run
from treeward.pool.slot import Slot

_NOT_BEGUN = (Phase.STARTING, Phase.QUEUED)


def admit(pool: SlotPool, slot: Slot, run: Run) -> Run | None:
    """Give the run a place if one is free, and else queue it. Returns it as it then stands."""
    with pool.turn("queue", "background" if pool.config.max_working else ""):
        is_full = pool.config.max_working and _ahead(pool, run) >= pool.config.max_working
        phase = Phase.QUEUED if is_full else Phase.RUNNING
        return runs.change(slot.directory, run, lambda run: run._replace(phase=phase))


def call_next(pool: SlotPool) -> None:
    """A place may have come free."""
    for slot, _ in pool.slots():
        if (run := runs.read(slot.directory)) and run.phase == Phase.QUEUED:
            bell.ring(slot.directory)


def _ahead(pool: SlotPool, own: Run) -> int:
    """How many runs have a place, or a better claim to one."""
    active: dict[str, Run] = {}
    for slot, record in pool.slots():
        run = runs.in_background(slot.directory)
        if (
            run
            and record
            and record.lease
            and (run.phase in _NOT_BEGUN or runs.is_mid_turn(slot.directory, run))
        ):
            active[record.lease.id] = run
    # An agent may be waiting for the tasks that it has started, so it lends them its place.
    parents = {run.parent for run in active.values()}
    return sum(
        run.began < own.began if run.phase in _NOT_BEGUN else lease not in parents
        for lease, run in active.items()
    )
