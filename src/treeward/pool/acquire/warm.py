"""Making slots ahead of time."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed

from treeward.errors import PoolFull
from treeward.pool import holders, status
from treeward.pool.acquire import create, fetching
from treeward.pool.acquire.choose import acquire
from treeward.pool.acquire.request import Holder, LeasedSlot, Request
from treeward.pool.pool import SlotPool
from treeward.pool.release import policy
from treeward.pool.release.end_lease import Condition, end_lease


def shortfall(pool: SlotPool, wanted: int) -> int:
    """How many slots must be made for `wanted` to be available."""
    missing = max(
        0, wanted - sum(each.status.status == "available" for each in status.survey(pool, work=False))
    )
    if missing > (room := max(0, create.room(pool))):
        raise PoolFull(
            f"that needs {missing} more, and max_trees = {pool.config.max_trees} leaves room for {room}"
        )
    return missing


def warm(pool: SlotPool, count: int, request: Request) -> Iterator[LeasedSlot]:
    """Make and set up `count` slots side by side, yielding each as it becomes available."""
    if count and request.fetch and pool.remote:
        pool.create()
        fetching.fetch(pool)
    request = request._replace(holder=Holder("treeward warm", holders.own()), fetch=False, only_new=True)

    def make() -> LeasedSlot:
        leased = acquire(pool, request)
        end_lease(pool, leased.slot, policy.FORCE, Condition.of(leased.record))
        return leased

    threads = ThreadPoolExecutor(min(os.cpu_count() or 2, 4) * 2)
    try:
        for made in as_completed([threads.submit(make) for _ in range(count)]):
            yield made.result()
    finally:
        threads.shutdown(cancel_futures=True)
