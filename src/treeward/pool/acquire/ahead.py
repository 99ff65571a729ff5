"""Walking the first idle slot while the fetch runs, so that a person waits for only the longer of the two.

The result can spare only a hand-out that resets nothing. It is taken without the slot's lock.
"""

import os
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress

from treeward.errors import TreewardError
from treeward.pool.acquire import fetching
from treeward.pool.acquire.request import EarlyLook, Request
from treeward.pool.pool import SlotPool
from treeward.pool.record import Record
from treeward.pool.slot import Slot
from treeward.vcs.protocol import Base, Inspection, Monitored

_FRESH = 3.0  # seconds


def fetch(
    pool: SlotPool, request: Request, fetcher: Callable[[SlotPool], None] = fetching.fetch_or_advise
) -> Request:
    """Fetch, and return the request with what was seen meanwhile."""
    idle = (each for each in pool.slots() if each[1] and not (each[1].lease or each[1].intent))
    slot, record = next(idle, (None, None)) if pool.remote else (None, None)
    with ExitStack() as stack:
        finish, began = None, time.monotonic()
        with suppress(TreewardError, OSError):  # the slot's verdict will say what is wrong with it
            if slot and record and _stays(record, request, pool.base(request.base)):
                stamp = _stamp(slot)
                checkout = pool.repository.checkout(record.path, record.worktree_id)
                if isinstance(checkout, Monitored) and slot.peek() == record:
                    finish = stack.enter_context(checkout.looking_ahead())
        fetcher(pool)
        base = pool.base(request.base)
        request = request._replace(known_base=base)
        with suppress(TreewardError, OSError):
            recent = time.monotonic() - began < _FRESH
            if finish and record and recent and _stays(record, request, base):
                return request._replace(early=EarlyLook(stamp, time.monotonic(), finish()))
    return request


def seen_of(slot: Slot, request: Request) -> Inspection | None:
    """Under the slot's lock: the early look, if it is of this slot and no command has been there since."""
    early = request.early
    valid = early and early.stamp == _stamp(slot) and time.monotonic() - early.time < _FRESH
    return early.inspection if early and valid and early.inspection.pristine else None


def _stays(record: Record, request: Request, base: Base) -> bool:
    return not (record.seeds or request.fresh) and record.start == base.commit


def _stamp(slot: Slot) -> tuple[int, int]:
    found = os.stat(slot.record_file)
    return found.st_ino, found.st_mtime_ns
