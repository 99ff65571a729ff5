"""The part of `operations` that takes a slot. It stands apart so that `get --lease` need load no more."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TypeVar

from treeward.errors import PoolFull
from treeward.pool.acquire.request import LeasedSlot, Request
from treeward.pool.holders import ancestor as holder_process
from treeward.pool.hooks import awaits_answer
from treeward.pool.ignored.seeding import read_manifest
from treeward.pool.pool import SlotPool

__all__ = ["LeasedSlot", "Request", "SlotPool", "awaits_answer", "holder_process", "read_manifest"]

_Taken = TypeVar("_Taken")


def take(pool: SlotPool, request: Request) -> LeasedSlot:
    from treeward.pool.acquire.choose import acquire  # `return` has no use for it

    return ahead_of_helper(pool, request, lambda asked: acquire(pool, asked))


def ahead_of_helper(pool: SlotPool, request: Request, taker: Callable[[Request], _Taken]) -> _Taken:
    """If the pool is full, the `keep_ready` helper gives up any slot that it has."""
    try:
        return taker(request)
    except PoolFull:
        if not _has_had_helper(pool):
            raise
    with without_helpers([pool]):
        return taker(request._replace(fetch=False, wait=0))


def _has_had_helper(pool: SlotPool) -> bool:
    return os.path.exists(f"{pool.directory}/ready.lock")


@contextmanager
def without_helpers(pools: list[SlotPool]) -> Iterator[None]:
    with ExitStack() as stack:
        for pool in filter(_has_had_helper, pools):
            from treeward.pool.steps import ready

            stack.enter_context(ready.stopped(pool))
        yield
