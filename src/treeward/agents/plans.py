"""What to run in a task: a command, an agent by its name, or the task's last agent again."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from treeward import text
from treeward.agents import entries, prompting, registry, resuming
from treeward.agents.variables import applied
from treeward.errors import TreewardError
from treeward.pool import runs
from treeward.pool.acquire.request import Agent
from treeward.pool.pool import SlotPool
from treeward.pool.runs import Run, Step
from treeward.tasks import task as tasks


class Plan(NamedTuple):
    command: list[str]  # without the prompt
    prompt: str = ""
    host: str = ""
    entry: str = ""
    resumes: bool = False  # it goes on where the task's last agent was
    has_history: bool = False  # its arguments take up a conversation
    variables: Mapping[str, str | None] = {}  # put over the caller's; None unsets one

    @property
    def agent(self) -> Agent:
        return Agent(self.host, has_conversation=self.resumes, entry=self.entry)

    def with_prompt(self) -> list[str]:
        if not self.prompt:
            return self.command
        # An unknown program may have no `--`, but none takes a word that starts with a space for a flag.
        prompt = " " * (not self.host and self.prompt.startswith("-")) + self.prompt
        return prompting.with_prompt(self.command, prompt, resumed=self.has_history, host=self.host)


def checked(prompt: str | None) -> str:
    """None is no prompt. An empty one is likely to be a script's mistake."""
    if prompt is not None and (not prompt.strip() or "\0" in prompt):
        raise TreewardError("a prompt or a message must be text, and not empty")
    return prompt or ""


def is_prompt(word: str) -> bool:
    """For one word alone after `resume NAME --`."""
    return not re.match(r"--?\w[\w-]*(=|$)", word)


def fresh(pool: SlotPool, command: Sequence[str], agent: str = "", prompt: str | None = None) -> Plan:
    """With no command, the agent of that name, or else the default one."""
    if command and agent:
        raise TreewardError("give --agent or a command, and not both")
    if command:
        return Plan(list(command), checked(prompt), registry.host_of(list(command)))
    entry = entries.named(pool, agent)
    return Plan(entry.command, checked(prompt), entry.host, entry.name)


def for_agents(
    pool: SlotPool, name: str, command: Sequence[str], agents: Sequence[str], prompt: str | None
) -> dict[str, Plan]:
    """Each task's plan, by its name. With several agents, each gets a task that is named after it."""
    if len(agents) < 2:
        return {name: fresh(pool, command, "".join(agents), prompt)}
    named = {}
    for index, agent in enumerate(agents):
        number = f"-{agents[: index + 1].count(agent)}" if agents.count(agent) > 1 else ""
        named[f"{name}-{agent}{number}"] = fresh(pool, command, agent, prompt)
    return named


def resumed(
    pool: SlotPool, task: tasks.Task, words: Sequence[str] = (), prompt: str | None = None
) -> Plan | None:
    """None if the task has had no agent. `words` are further arguments for it."""
    conversation, entry = tasks.conversation(task), _last_entry(pool, task)
    host, prompt, run = conversation.host, checked(prompt), runs.read(task.slot.directory)
    if host not in registry.HOSTS:
        prompt = prompt or (run.prompt if run and run.socket and not run.started else "")
        return entry and Plan([*entry.command, *words], prompt, entry=entry.name, resumes=True)
    if entry and entry.host not in ("", host):  # another agent has since been started by hand
        entry = None
    variables = resuming.environment(conversation)
    with applied(variables):
        taken_up = resuming.arguments(conversation)
    if len(words) == 1 and not prompt and is_prompt(words[0]):
        prompt, words = words[0], ()
    if not (taken_up or prompt) and run and _has_lost_its_prompt(run):
        prompt = run.prompt
        pool.notify("Its agent never took the task's prompt, so it starts with that.")
    elif not taken_up and not (run and run.socket and not run.started):
        pool.notify(
            f"This task's conversation cannot be found, so {registry.HOSTS[host].title} starts a new one."
        )
    command = [*(entry.command if entry else [registry.HOSTS[host].program]), *taken_up, *words]
    return Plan(command, prompt, host, entry.name if entry else "", True, bool(taken_up), variables)


def _has_lost_its_prompt(run: Run) -> bool:
    return any(each.step == Step.LOST and each.text == run.prompt for each in run.messages)


def _last_entry(pool: SlotPool, task: tasks.Task) -> entries.Entry | None:
    if not (name := task.lease.agent.entry):
        return None
    try:
        return entries.named(pool, name)
    except entries.NoSuchAgent:
        pool.notify(
            f"The agent {text.printable(name)} is no longer in the settings, so its flags are left out."
        )
        return None
