"""Ending the runner of a background task: the process that holds its lease, inside its tmux server."""

import signal
import time

from treeward.errors import TreewardError
from treeward.pool import lives, runs
from treeward.pool.pool import SlotPool
from treeward.pool.record import Record
from treeward.pool.release import processes
from treeward.pool.runs import Phase, Run
from treeward.pool.slot import Slot
from treeward.process import identity, table, terminate
from treeward.process.entry import Process
from treeward.process.residents import Scan

_PATIENCE = 60.0  # for the agent's grace, and then its leaks'


def resting(slot: Slot) -> Run | None:
    """The background run, if nothing is lost by ending it: it is between turns, and nobody is attached."""
    run = runs.in_background(slot.directory)
    if run is None or identity.liveness(run.holder) != identity.ALIVE or runs.viewers(run):
        return None
    return None if runs.is_mid_turn(slot.directory, run) or Scan().descends_from(run.holder.pid) else run


def family(run: Run) -> list[Process]:
    return table.with_descendants([Process.named(run.holder.pid, run.holder.start)], table.snapshot())


def strangers(slot: Slot, record: Record) -> list[Process]:
    """Who would still use the checkout once a resting agent had gone. Empty if none is resting."""
    if (run := resting(slot)) is None:
        return []
    scan = Scan()
    present = scan.others(list(dict.fromkeys([*scan.inside(record.path), *scan.writing(record.path)])))
    own = {*family(run), *processes.belonging(record, scan, processes.TAGGED)}
    return [each for each in present if each not in own and terminate.may_live(each)]


def dismiss(pool: SlotPool, slot: Slot, record: Record) -> None:
    """Under the slot's lock. End a resting agent, so that it does not keep its task from ending."""
    if run := resting(slot):
        stop(slot, run)
        processes.end(pool, record, processes.TAGGED)


def stop_unless_caller(slot: Slot) -> bool:
    """Under the slot's lock, for a task that is about to end. Whether a runner was ended."""
    run = runs.in_background(slot.directory)
    if run is None or identity.liveness(run.holder) != identity.ALIVE or Scan().descends_from(run.holder.pid):
        return False
    stop(slot, run)
    return True


def stop(slot: Slot, run: Run) -> None:
    """Under the slot's lock. The lease is left with a dead holder."""

    def asked(run: Run) -> Run:
        is_at_work = runs.is_live(slot.directory, run) and (
            run.phase == Phase.QUEUED or runs.is_mid_turn(slot.directory, run)
        )
        return run._replace(stopped=True, interrupted=False, cut_short=run.cut_short or is_at_work)

    now = runs.change(slot.directory, run, asked) or run
    # Until a runner has taken over, the holder is whoever starts it. The runner then finds the note above.
    if now.phase != Phase.STARTING and runs.is_live(slot.directory, now):
        if identity.liveness(now.holder, lives.directory(slot.directory)) == identity.UNKNOWN:
            raise TreewardError(
                f"its process {now.holder.pid} cannot be seen from here, so it was not stopped"
            )
        runner = Process.named(now.holder.pid, now.holder.start)
        table.send(runner, signal.SIGTERM)
        if not terminate.wait_for([runner], _PATIENCE):
            table.send(runner, signal.SIGKILL)
            terminate.wait_for([runner], terminate.KILL_DEADLINE)

    def over(run: Run) -> Run:
        run = run.given_up("the task was stopped")
        return run._replace(phase=Phase.OVER, holdup="", ended=run.ended or time.time())

    runs.change(slot.directory, run, over)
    runs.remove_socket(run)
