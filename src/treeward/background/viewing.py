"""Looking at a task: `show` from outside, and `attach` from inside."""

import os
from contextlib import suppress
from typing import NamedTuple

from treeward import files, text
from treeward.background import tmux, waiting
from treeward.errors import TreewardError
from treeward.pool import holders, ports, runs
from treeward.pool.pool import SlotPool
from treeward.pool.runs import Phase, Run, Step
from treeward.process.residents import Scan
from treeward.tasks import park, standing, states
from treeward.tasks import task as tasks
from treeward.tasks.task import Task


class Pending(NamedTuple):
    """A message that its agent has not confirmed."""

    text: str
    state: str  # "held", "unsure" or "lost"
    reason: str


class Shown(NamedTuple):
    """One task, as `treeward show --json` gives it."""

    name: str
    state: str
    outcome: str
    exit_status: int | None
    message: str
    prompt: str
    background: bool
    agent: str
    path: str | None
    ports: tuple[int, ...]
    pending: tuple[Pending, ...]


def show(pool: SlotPool, word: str | None) -> Shown:
    """The task's message then counts as read, unless it is an agent that asks."""
    task = tasks.require(pool, word, sweep=False)
    news, run = standing.of(task, Scan()), runs.read(standing.place_of(task))
    if news.unread and not holders.asking_sessions():
        with suppress(OSError):
            standing.mark_read(task, news)
    pending = tuple(
        Pending(each.text, each.step.value if each.is_given_up else "held", each.reason)
        for each in (run.messages if run else ())
        if each.step != Step.TAKEN
    )
    path, port = (task.record.path, task.record.port) if isinstance(task, Task) else (None, 0)
    agent = task.lease.agent.entry or tasks.conversation(task).host
    facts = (news.state, news.outcome, news.exit_status, news.message, run.prompt if run else "")
    own_ports = tuple(range(port, port + ports.PER_SLOT)) if port else ()
    return Shown(task.name, *facts, news.background, agent, path, own_ports, pending)


def screen(pool: SlotPool, word: str | None) -> str:
    """What its terminal shows, or showed at its end."""
    task = tasks.require(pool, word, sweep=False)
    place = standing.place_of(task)
    if isinstance(task, Task) and (run := runs.in_background(place)):
        with suppress(TreewardError):  # it may have just ended
            return tmux.Server(run.socket).text()
    if (saved := files.read_bytes(runs.path(place, "screen"))) is None:
        raise TreewardError(f"no screen has been kept for {text.printable(task.name)}; only -d keeps one")
    return saved.decode(errors="replace")


def is_running(task: Task) -> bool:
    """In the background."""
    run = runs.in_background(task.slot.directory)
    return bool(run and run.phase != Phase.ENDING)


def attach(pool: SlotPool, word: str | None) -> tuple[str, bool]:
    """Returns the task's name and whether it still runs, once the user has left or the command has ended."""
    task = park.require_slot(tasks.require(pool, word))
    place, name = task.slot.directory, text.printable(task.name)
    if (run := runs.in_background(place)) is None:
        if states.living_agents(task) or states.is_held(task):
            raise TreewardError(f"{name} is running in a terminal of its own, and not in the background")
        again = text.command("treeward", "resume", task.name)
        raise TreewardError(f"{name} is not running. To start it again: {again}")
    if os.environ.get("TMUX", "").partition(",")[0] == run.socket:
        raise TreewardError(f"this is the terminal of {name} already")
    if not (os.isatty(0) and os.isatty(1)):
        look = text.command("treeward", "show", task.name, "--screen")
        raise TreewardError(f"attaching needs a terminal. To see its screen: {look}")
    own = holders.own()

    def viewed(run: Run, *, by_us: bool) -> Run:
        return run._replace(viewers=[each for each in runs.viewers(run) if each != own] + [own] * by_us)

    runs.change(place, run, lambda run: viewed(run, by_us=True))
    try:
        tmux.Server(run.socket).attach(task.name)
    finally:
        runs.change(place, run, lambda run: viewed(run, by_us=False))
    if now := waiting.current(task):
        standing.mark_read(now, standing.of(now, Scan()))
    return task.name, is_running(task)
