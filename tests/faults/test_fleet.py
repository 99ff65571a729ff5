"""Many workers cycling on few slots, while some are killed."""

import os
import random
import signal
import subprocess
import time

import pytest

from tests.faults.invariants import SOAK, assert_in_order, assert_nothing_lost
from tests.support import treeward, wait_until
from tests.support.pool import configure, statuses

pytestmark = pytest.mark.slow

WORKERS, SLOTS, SECONDS = (32, 8, 300) if SOAK else (6, 3, 10)

WORKER = """
fail() { echo "$1" >> "$HOME/faults"; exit 1; }
round=0 errors="$HOME/errors-$1"
until [ -e "$HOME/stop" ]; do
  round=$((round + 1)) token="work: $1-$round"
  slot=$(treeward get --lease --wait 600 --lease-holder-pid $$ 2> "$errors") || fail "$(cat "$errors")"
  [ -z "$(git --no-optional-locks -C "$slot" status --porcelain)" ] || fail "$slot came dirty"
  [ $((round % 3)) = 0 ] && file=README || file=note
  echo "$token" > "$slot/$file"
  echo "$token" >> "$HOME/written"
  [ $((round % 4)) = 0 ] && git -C "$slot" add "$file" && git -C "$slot" commit -qm work
  sleep 0.05
  [ "$(cat "$slot/$file")" = "$token" ] || fail "$slot was handed out twice"
  treeward return --force "$slot" 2> "$errors" || fail "$(cat "$errors")"
done
"""


def free_the_stuck():
    """What a supervisor does for slots whose dead holders left unfinished work."""
    listed = statuses()
    for each in listed:
        if each["lease_id"] and each.get("recovery_reason"):
            result = treeward(
                "return", "--force", "--if-lease-id", each["lease_id"], each["path"], status=None
            )
            assert result.returncode == 0 or "precondition failed" in result.stderr, result.stderr
    return listed


@pytest.mark.timeout(SECONDS + 600)
def test_no_slot_is_shared_and_no_work_is_lost(repo, home, spawn, record_property):
    configure(repo, f"max_trees = {SLOTS}")
    names, chance = iter(range(10**6)), random.Random(1)

    def start():
        return spawn("sh", "-c", WORKER, "sh", next(names), start_new_session=True, stderr=subprocess.DEVNULL)

    workers, kills = [start() for _ in range(WORKERS)], 0
    deadline = time.monotonic() + SECONDS
    while time.monotonic() < deadline and not (home / "faults").exists():
        time.sleep(chance.uniform(0.1, 0.9))  # the pace of the kills, not a wait
        victim = workers.pop(chance.randrange(WORKERS))
        os.killpg(victim.pid, signal.SIGKILL)
        victim.wait()
        workers.append(start())
        kills += 1
        assert len(free_the_stuck()) <= SLOTS
    (home / "stop").touch()
    wait_until(lambda: free_the_stuck() and all(each.poll() is not None for each in workers), timeout=500)

    assert not (home / "faults").exists(), (home / "faults").read_text()
    wait_until(lambda: {each["status"] for each in free_the_stuck()} == {"available"})
    assert_in_order(repo, home, statuses())
    written = (home / "written").read_text().splitlines(keepends=True)
    assert_nothing_lost(repo, home, written)
    record_property("cycles", len(written))
    record_property("kills", kills)
