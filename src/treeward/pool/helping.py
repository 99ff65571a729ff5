"""What other commands need of the `keep_ready` helper. A pool that has none loads no code of steps."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

from treeward.pool.pool import SlotPool
from treeward.pool.slot import Slot

HOLDER = "treeward keep_ready"


def keep_ready(pool: SlotPool, slot: Slot) -> None:
    """Call when a slot has been taken or has come back."""
    if pool.config.keep_ready and slot.peek():
        from treeward.pool.steps import ready

        ready.start(pool, slot)


def has_begun(pool: SlotPool) -> bool:
    return os.path.exists(f"{pool.directory}/ready.lock")


@contextmanager
def paused(pools: Iterable[SlotPool]) -> Iterator[None]:
    """End the pools' helpers, and let none start in this block."""
    with ExitStack() as stack:
        for pool in filter(has_begun, pools):
            from treeward.pool.steps import ready

            stack.enter_context(ready.stopped(pool))
        yield
