"""Starting a task in the background, for the first time or again."""

import json
import os
from typing import NamedTuple

from treeward import files, launch, text
from treeward.agents import entries, prompting, registry
from treeward.agents.plans import Plan
from treeward.agents.variables import applied
from treeward.background import tmux, waiting
from treeward.errors import TreewardError
from treeward.pool import activity, bell, environment, helping, holders, hooks, runs
from treeward.pool.operations import Request, SlotPool
from treeward.pool.recovery import recover
from treeward.pool.runs import Phase, Run, Step
from treeward.process import table, tags, terminate
from treeward.process.residents import Scan
from treeward.reaper import helper
from treeward.reaper.job import Job
from treeward.tasks import standing
from treeward.tasks import task as tasks
from treeward.tasks.start import Opened, Start
from treeward.tasks.task import Task

_PATIENCE = 90.0  # for an agent to take its prompt, on a machine that is starting ten
_PATIENCE_WITHOUT_PROMPT = 15.0
# With these, the new agent would pass for a part of the one that has started it.
_CALLERS = (
    *(name for host in registry.HOSTS.values() for name in host.session_variables),
    *(name for host in registry.HOSTS.values() for name in (*host.pid_variables, *host.other_variables)),
    *("CLAUDECODE", "TREEWARD_AGENT_PID", "TREEWARD_WORKER", "PI_SUBAGENT_CHILD"),
    *(tags.VARIABLE, *tmux.VARIABLES, "STY", "COLUMNS", "LINES", "TREEWARD_EVENT", "TREEWARD_MESSAGE"),
)


class Limits(NamedTuple):
    """For the reaper."""

    timeout: float | None = None
    grace: float = terminate.GRACE
    fail_on_leak: bool = False


class Launched(NamedTuple):
    """The runner has the task, and its command may not have started yet."""

    task: Task
    run: Run
    opened: Opened


class Started(NamedTuple):
    name: str
    state: str
    message: str = ""  # the question, if it is waiting
    unconfirmed: bool = False  # its agent has not taken the prompt yet


class Failed(TreewardError):
    exit_code = 6


def start(
    pool: SlotPool, name: str, plan: Plan, request: Request, origin: Start, limits: Limits | None = None
) -> Launched:
    require_not_running(pool, name)
    limits, server = limits or Limits(), tmux.Server(tmux.new_socket())
    hooks.commands(pool, "on_attention")  # says so if it is not trusted, which the runner could not
    with applied(plan.variables):
        host = _hooked_host(pool, plan)
        is_later = bool(host and plan.prompt) and _is_sent_later(pool, name, plan)

    def in_background(run: Run) -> Run:
        run = run._replace(
            phase=Phase.STARTING,
            socket=server.socket,
            host=host,
            command=[] if plan.host or plan.entry else plan.with_prompt(),
            parent=os.environ.get("TREEWARD_LEASE_ID", ""),
            asked_by=sorted({*run.asked_by, *holders.asking_sessions()}),
        )
        if not host:
            return run.given_up("no hook reports from its agent")
        first = [runs.new_message(plan.prompt, Step.HELD if is_later else Step.ARGUMENT)]
        if plan.repeats:
            later = [runs.new_message(plan.follow_up)] if plan.follow_up else []
            return run._replace(messages=[*first, *run.messages, *later])
        return run._replace(messages=run.messages + first) if plan.prompt else run

    command = plan._replace(prompt="" if is_later else plan.prompt, follow_up="" if host else plan.follow_up)
    running, opened = launch.in_task(pool, name, command, request, origin, in_background)
    leased, run = opened.leased, running.run
    assert run is not None
    try:
        job = running.job()
        job.timeout, job.grace = limits.timeout, limits.grace
        _hand_over(server, opened, run, job, limits)
    except BaseException:
        files.remove_file(runs.path(leased.slot.directory, "launch"))
        server.end()
        runs.remove_socket(run)
        running.leave_task(1)
        raise
    helping.keep_ready(pool, leased.slot)
    return Launched(Task(leased.lease.task.name, leased.slot, leased.record, leased.lease), run, opened)


def resume(
    pool: SlotPool,
    task: Task,
    plan: Plan | None,
    request: Request | None = None,
    limits: Limits | None = None,
) -> Launched:
    """With no plan, the command that it last ran in the background."""
    if plan is None:
        run = runs.read(task.slot.directory)
        if not (run and run.command):
            again = text.command("treeward", "run", task.name, "-d", "-p", "PROMPT")
            raise TreewardError(f"{text.printable(task.name)} has had no agent. To start one: {again}")
        place = os.path.join(task.record.path, run.directory)
        plan, origin = (
            Plan(run.command, resumes=True),
            Start(place=place if os.path.isdir(place) else task.record.path),
        )
    else:
        origin = Start(place=task.record.path)
    return start(pool, task.name, plan, (request or Request())._replace(fetch=False), origin, limits)


def interrupted(pool: SlotPool) -> list[Task]:
    """The background tasks that were running or queued when something outside them ended that."""
    recover.sweep(pool)
    found = []
    for task in tasks.every(pool):
        run = runs.read(task.slot.directory) if isinstance(task, Task) else None
        if isinstance(task, Task) and run and run.socket and not runs.is_live(task.slot.directory, run):
            is_cut_off = run.interrupted or (run.status is None and not run.stopped)
            if is_cut_off and standing.of(task, Scan()).state == activity.STOPPED:
                found.append((run.began, task))
    return [task for _, task in sorted(found, key=lambda each: each[0])]


def settle(launched: Launched) -> Started:
    """Wait until the command runs and has its prompt, or something holds that up. Raises Failed."""
    task, place = launched.task, launched.task.slot.directory
    awaited = {each.id for each in launched.run.open_messages[:1]}

    def is_settled() -> bool:
        run = runs.read(place)
        if not run or run.began != launched.run.began or not runs.is_live(place, run):
            return True
        if run.phase == Phase.QUEUED or run.holdup:
            return True
        return run.started and run.phase == Phase.RUNNING and not is_awaited(run)

    def is_awaited(run: Run) -> bool:
        if not awaited:
            return bool(run.host and not run.ready)
        return any(each.id in awaited and each.step != Step.TAKEN for each in run.open_messages)

    waiting.until([task], is_settled, _PATIENCE if awaited else _PATIENCE_WITHOUT_PROMPT)
    if (now := waiting.current(task)) is None:
        return Started(task.name, activity.STOPPED)
    run, news = runs.read(place), standing.of(now, Scan())
    missed = [each for each in run.messages if each.id in awaited and each.is_given_up] if run else []
    if news.outcome == standing.FAILED and (missed or not (run and run.started) or (run.host and run.status)):
        raise Failed(f"{text.printable(task.name)} has failed to start: {news.message}")
    if missed:
        raise Failed(f"the prompt for {text.printable(task.name)} {standing.fate(missed[0])}")
    is_late = bool(run and awaited and is_awaited(run)) and news.state == activity.WORKING
    return Started(task.name, news.state, news.message if news.state == activity.WAITING else "", is_late)


def require_not_running(pool: SlotPool, name: str) -> None:
    task = tasks.find(pool, name)
    if (
        isinstance(task, Task)
        and (run := runs.in_background(task.slot.directory))
        and run.phase != Phase.ENDING
    ):
        attach, send, stop = (text.command("treeward", verb, name) for verb in ("attach", "send", "stop"))
        advice = f"Next: {attach}, {send} TEXT, {stop}"
        raise TreewardError(f"{text.printable(name)} is running in the background already. {advice}")


def _hooked_host(pool: SlotPool, plan: Plan) -> str:
    if not plan.host or entries.is_connected(plan.host):
        return plan.host
    pool.notify(
        f"{registry.HOSTS[plan.host].title} is not connected, so treeward cannot tell when it asks or "
        f"finishes, nor send to it. To connect it: treeward setup {plan.host}"
    )
    return ""


def _is_sent_later(pool: SlotPool, name: str, plan: Plan) -> bool:
    """Whether the prompt goes as a message. It must not overtake those that a restart has left."""
    task = tasks.find(pool, name) if plan.resumes and not plan.repeats else None
    run = runs.read(standing.place_of(task)) if task else None
    if run and any(each.step in (Step.HELD, Step.ARGUMENT) for each in run.messages):
        return True
    return prompting.is_sent_later(plan.host, plan.prompt, resumed=plan.has_history)


def _hand_over(server: tmux.Server, opened: Opened, run: Run, job: Job, limits: Limits) -> None:
    """Returns once the runner holds the lease."""
    leased = opened.leased
    place = leased.slot.directory
    kept = {name: value for name, value in job.environment.items() if name not in _CALLERS}
    job.environment = tags.tagged(kept, leased.lease.id)
    launch_file = json.dumps({"began": run.began, "job": vars(job), "fail_on_leak": limits.fail_on_leak})
    files.replace_file(runs.path(place, "launch"), launch_file.encode(), 0o600, synced=False)
    own = environment.less_slots_variables(leased.record)
    own = {name: value for name, value in own.items() if name not in _CALLERS} | {"PWD": "/"}
    with bell.Listener(place) as listener:
        runner = table.read(server.start(helper.command("treeward.background.runner", place), own))
        while (now := runs.read(place)) and now.began == run.began and now.phase == Phase.STARTING:
            if not (runner and terminate.may_live(runner)) and runs.read(place) == now:
                raise TreewardError("the task's runner ended as it started")
            listener.wait(0.2)
    if now and now.holder == run.holder:
        raise TreewardError("the task was stopped as it started")
