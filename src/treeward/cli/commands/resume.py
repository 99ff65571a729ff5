"""Start a task's last agent again, with its conversation. If the task has had no agent, open a shell there.

Any words after -- go to the agent, which takes one as its next prompt.
"""

import argparse

from treeward import text
from treeward.agents import registry, resuming
from treeward.cli import options, output, reap_options, target
from treeward.cli.commands.run import run_task
from treeward.cli.parser import split_command
from treeward.errors import TreewardError
from treeward.pool.operations import Agent, Holder, Request
from treeward.tasks import operations as tasks


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [NAME] [options] [-- ARGS...]"
    parser.set_defaults(start="", with_changes=False, discard=False)
    reap_options.add(parser)
    target.add_root(parser)
    parser.add_argument("command", nargs="...", metavar="NAME", help=target.TASK_HELP)


def run(arguments: argparse.Namespace) -> int:
    word, extra = split_command(arguments, name_alone=True)
    pool = target.here(arguments)
    name = tasks.with_slot(pool, word).name  # which conversation is its own depends on which slot it gets
    conversation = tasks.conversation(pool, name)
    host = conversation.host
    if host in registry.HOSTS:
        taken_up = resuming.arguments(conversation)
        command = [registry.HOSTS[host].program, *taken_up, *resuming.passed_on(host, extra)]
        if not taken_up:
            output.say(
                f"This task's conversation cannot be found, so {registry.HOSTS[host].title} starts a new one."
            )
    elif extra:
        start = text.command("treeward", "run", name, "--", "AGENT", *extra)
        raise TreewardError(f"{text.printable(name)} has had no agent to pass that to. To start one: {start}")
    else:
        command = options.login_shell()
    request = Request(Holder(spare=tuple(arguments.spare)), agent=Agent(has_conversation=True), fetch=False)
    return run_task(pool, name, command, request, arguments)
