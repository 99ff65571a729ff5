"""Making slots ahead of time."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed

from treeward.errors import PoolFull
from treeward.pool import ending, fetching, growth, holders, reclaim, survey
from treeward.pool.acquire import acquire
from treeward.pool.request import Grant, Request
from treeward.pool.site import Site


def shortfall(site: Site, wanted: int) -> int:
    """How many slots must be made for `wanted` to be available."""
    reclaim.sweep(site)
    missing = max(0, wanted - sum(each.status == "available" for each in survey.survey(site, work=False)))
    if missing > (room := max(0, growth.room(site))):
        raise PoolFull(
            f"that needs {missing} more, and max_trees = {site.config.max_trees} leaves room for {room}"
        )
    return missing


def warm(site: Site, count: int, request: Request) -> Iterator[Grant]:
    """Make and set up `count` slots side by side, yielding each as it becomes available."""
    if count and request.fetch and site.remote:
        site.create()
        fetching.fetch(site)
    request = request._replace(holder="treeward warm", process=holders.own(), fetch=False, only_new=True)

    def make() -> Grant:
        grant = acquire(site, request)
        ending.end_lease(site, grant.slot, ending.FORCE, ending.Condition.of(grant.record))
        return grant

    threads = ThreadPoolExecutor(min(os.cpu_count() or 2, 4) * 2)
    try:
        for made in as_completed([threads.submit(make) for _ in range(count)]):
            yield made.result()
    finally:
        threads.shutdown(cancel_futures=True)
