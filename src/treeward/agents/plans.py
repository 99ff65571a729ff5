"""What to run in a task: a command, an agent by its name, or the task's last agent again."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from treeward import text
from treeward.agents import entries, prompting, registry, resuming
from treeward.agents.variables import applied
from treeward.errors import TreewardError
from treeward.pool import activity, runs
from treeward.pool.acquire.request import Agent
from treeward.pool.pool import SlotPool
from treeward.pool.runs import Run
from treeward.tasks import task as tasks


class Plan(NamedTuple):
    command: list[str]  # without the prompt
    prompt: str = ""
    host: str = ""
    entry: str = ""
    resumes: bool = False  # it goes on where the task's last agent was
    has_history: bool = False  # its arguments take up a conversation
    variables: Mapping[str, str | None] = {}  # put over the caller's; None unsets one
    repeats: bool = False  # `prompt` is the task's first, which no agent has taken yet
    follow_up: str = ""  # a newer message, which comes after that

    @property
    def agent(self) -> Agent:
        return Agent(self.host, has_conversation=self.resumes, entry=self.entry)

    def with_prompt(self) -> list[str]:
        if not self.prompt:
            return self.command
        # An unknown program may have no `--`, but none takes a word that starts with a space for a flag.
        prompt = " " * (not self.host and self.prompt.startswith("-")) + self.prompt
        prompt += f"\n\n{self.follow_up}" if self.follow_up else ""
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
    is_unstarted = bool(run and run.socket and not run.started)
    if host not in registry.HOSTS:
        prompt = prompt or (run.prompt if run and is_unstarted else "")
        return entry and Plan([*entry.command, *words], prompt, entry=entry.name, resumes=True)
    if entry and entry.host not in ("", host):  # another agent has since been started by hand
        entry = None
    variables = resuming.environment(conversation)
    with applied(variables):
        is_hooked = entries.is_connected(host)
        # With its hooks in place, and no conversation saved there, the host would refuse to continue one.
        if conversation.continues and (is_hooked or is_unstarted) and not _has_saved_one(conversation):
            conversation = conversation._replace(continues=False)
        taken_up = resuming.arguments(conversation)
    if len(words) == 1 and not prompt and is_prompt(words[0]):
        prompt, words = words[0], ()
    command = [*(entry.command if entry else [registry.HOSTS[host].program]), *taken_up, *words]
    plan = Plan(command, prompt, host, entry.name if entry else "", True, bool(taken_up), variables)
    # A conversation that no hook has seen may have had the prompt.
    is_known = (is_hooked or is_unstarted) and (conversation.session or not taken_up)
    if run and run.prompt and is_known and not _has_taken_a_prompt(task, run):
        pool.notify("Its agent has not had the task's prompt yet, so it starts with that.")
        return plan._replace(prompt=run.prompt, repeats=True, follow_up=prompt * (prompt != run.prompt))
    if not (taken_up or is_unstarted):
        title = registry.HOSTS[host].title
        pool.notify(f"This task's conversation cannot be found, so {title} starts a new one.")
    return plan


def _has_saved_one(conversation: tasks.Conversation) -> bool:
    host = registry.HOSTS[conversation.host]
    try:
        return bool(host.resume_last and host.load("turns").newest_conversation(conversation.directory))
    except OSError:
        return False


def _has_taken_a_prompt(task: tasks.Task, run: Run) -> bool:
    own = (each for each in activity.read(task.slot.directory) if not each.subagent)
    return any(when >= run.prompted for each in own for when, *_ in each.prompts)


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
