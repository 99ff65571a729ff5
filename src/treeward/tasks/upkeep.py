"""What the pool does for tasks as it goes about its own work.

Any pool command may find a landing interrupted, or end a task's lease. This is its one way up to tasks.
"""

from treeward.pool.pool import SlotPool
from treeward.pool.record import Record
from treeward.pool.slot import Slot
from treeward.tasks import journal, lineage, own_hooks
from treeward.tasks.lineage import Line, Lineage


class Upkeep:
    """A method that takes a slot runs under that slot's lock."""

    def __init__(self, pool: SlotPool) -> None:
        self._pool = pool
        self._history: Lineage | None = None  # serves until a task ends

    def last_event(self) -> int:
        """A lease may yet become a task, and then follows only what has happened to its base since."""
        return journal.latest(self._pool.store)

    def conclude_landing(self, slot: Slot, record: Record) -> Record:
        from treeward.tasks.trial import Trial  # `return` has no use for a landing's code

        return Trial(self._pool, slot, record).recover()

    def conclude_sync(self, slot: Slot, record: Record) -> Record:
        from treeward.tasks.syncing.passage import Passage

        return Passage(self._pool, slot, record).recover()

    def end_if_merged(self, slot: Slot, record: Record) -> bool:
        from treeward.tasks import ending

        self._history = self._history or Lineage(self._pool)
        if ended := ending.end_if_merged(self._pool, slot, record, self._history):
            self._history = None
        return ended

    def run_end_hook(self, slot: Slot, record: Record, *, has_checkout: bool) -> Record:
        return own_hooks.end(self._pool, slot, record, has_checkout=has_checkout)

    def claim(self, record: Record, paths: list[str]) -> dict[str, str]:
        return own_hooks.claim(record, paths)

    def made_by_start_hook(self, record: Record, paths: list[str]) -> list[str]:
        return own_hooks.unchanged_among(record, paths)

    def record_return(self, record: Record, head: str) -> None:
        lineage.record_return(self._pool, Line.of(record), head)
