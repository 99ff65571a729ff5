"""Opening the screen, and what is left to do when it has closed."""

import gc
import os
import sys

from treeward import files
from treeward.cli import output
from treeward.cli.dashboard import looks
from treeward.pool import operations
from treeward.pool.operations import SlotPool


def run(pools: list[SlotPool], root: str | None, *, everywhere: bool) -> int:
    def open_pools(notify: looks.Notify) -> list[SlotPool]:
        # One whose settings have since been spoilt keeps those that it had, so that its tasks stay in view.
        found = {
            (each.directory, each.store): each.reopened(notify)
            for each in pools
            if not everywhere or each.slots()
        }
        found |= {
            (each.directory, each.store): each
            for each in (operations.all_pools(root, notify) if everywhere else ())
        }
        pools[:] = found.values()
        return list(pools)

    _step_out(pools)
    begun = looks.begin(open_pools)
    gc.disable()  # loading Textual makes no garbage, so looking for some only delays it
    from treeward.cli.dashboard import actions, fleet, terminal
    from treeward.cli.dashboard.app import Dashboard
    from treeward.cli.dashboard.journal import Journal

    gc.freeze()
    gc.enable()
    sys.setswitchinterval(0.0002)  # or a look would wait 5 ms after each system call while Textual is busy
    journal, prefix = Journal(), [*actions.TREEWARD, *(["--root", root] if root else [])]
    with terminal.errors_to(journal.note):
        watched = fleet.Fleet(open_pools, begun)
        screen = Dashboard(watched, journal, prefix, plain="utf" not in sys.stdout.encoding.lower())
        status = screen.run() or screen.return_code or 0
        watched.close()
    for command in [] if status else journal.running():
        try:
            output.say(f"Waiting for: {command.shown}")  # Ctrl-C may come as soon as this shows
            command.wait()
        except KeyboardInterrupt:
            command.interrupt()
            command.wait()
    for said in journal.for_the_record():
        output.say(said)
    return status


def _step_out(pools: list[SlotPool]) -> None:
    """A process that stays in a task's worktree would count as work there, and keep the task from ending."""
    for pool in pools:
        if any(record and files.within(os.getcwd(), record.path) for _, record in pool.slots()):
            os.chdir(pool.repo or pool.store)
