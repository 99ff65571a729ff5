"""Starting and stopping the helper that keeps idle slots ready. Its own work is in `helper.py`."""

import json
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from treeward import files, locks
from treeward.errors import TreewardError
from treeward.pool.pool import SlotPool
from treeward.pool.slot import Slot
from treeward.process import detached, identity, residents, table, tags
from treeward.process.terminate import end_all
from treeward.vcs.variables import CALLERS_CHECKOUT, environment_without

# Files in the pool's directory.
LOCK = "ready.lock"  # the helper has it alone and names itself in it; commands that need it gone share it
WANTED = "ready.wanted"  # something has changed since the helper last looked
AWAITED = "ready.awaited"  # locked by the command that waits for the helper's slot
LOG = "ready.log"
FAILED = "ready.failed"

# Not the lowest priority. Somebody may come to wait for the helper, and cannot raise it again.
NICENESS = 5

_START = "import sys; from treeward.pool.steps import helper; helper.main(sys.argv[1])"
_PATIENCE = 10.0


def start(pool: SlotPool, slot: Slot) -> None:
    """Have the helper look at the pool that `slot` is in. This neither waits for it nor fails."""
    with suppress(OSError):
        with open(f"{pool.directory}/{WANTED}", "wb"):
            pass
        # A reaper above us would end the helper as a leak. The `run` that it serves starts one as it ends.
        if os.environ.get(tags.VARIABLE) or not (lock := locks.try_lock(f"{pool.directory}/{LOCK}")):
            return
        lock.release()
        environment = environment_without({residents.WORKER, *CALLERS_CHECKOUT})
        command = (sys.executable, "-P", "-c", _START, slot.directory)
        # By a shell, so that the helper is no child of a `run` that is about to become a reaper.
        detached.start_by_shell('"$@" &', "treeward", *command, environment=environment)


@contextmanager
def stopped(pool: SlotPool) -> Iterator[None]:
    """End the helper, and let none start in this block. A sweep then frees the slot that it had."""
    descriptor = os.open(f"{pool.directory}/{LOCK}", os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    with locks.Lock(descriptor):
        deadline = time.monotonic() + _PATIENCE
        while not locks.try_share(descriptor) and time.monotonic() < deadline:
            _end(helper(pool))
            time.sleep(0.01)
        yield


def helper(pool: SlotPool) -> identity.Identity | None:
    """The one that has last named itself. It may have died since."""
    with suppress(ValueError, TypeError):
        return identity.Identity(*json.loads(files.read_bytes(f"{pool.directory}/{LOCK}") or b""))
    return None


def _end(named: identity.Identity | None) -> None:
    with suppress(TypeError, TreewardError):
        if named and (process := table.read(named.pid)) and identity.identify(named.pid) == named:
            end_all(lambda: [process] if table.read_if_possible(named.pid) == process else [])
