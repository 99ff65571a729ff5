"""What the user's git hooks print while git works for a task."""

from contextlib import suppress

from treeward.pool.pool import SlotPool


def pass_on_what_hooks_said(pool: SlotPool) -> None:
    with suppress(IndexError):  # another thread may take the last
        while pool.branches.said:
            pool.notify(pool.branches.said.pop(0))
