"""Show this repository's hooks, steps, variables and agents, and allow them here until they change."""

import argparse
import os

from treeward import text
from treeward.cli import output, target
from treeward.errors import TreewardError
from treeward.pool import operations
from treeward.pool.operations import SlotPool

_QUESTION = "Let these commands run as you?"
_TRUSTED = "Trusted, in this clone, until their text changes."


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--yes", action="store_true", help="do not ask on a terminal")
    parser.add_argument("--remove", action="store_true", help="withdraw the trust")
    target.add_root(parser)


def run(arguments: argparse.Namespace) -> int:
    pool = target.here(arguments)
    if arguments.remove:
        operations.distrust(pool)
        output.say("This repository's hooks, steps, variables and agents will not be used.")
        return 0
    if not (listing := _listing(pool)):
        output.say("This repository has no hooks, steps, variables or agents.")
        return 0
    output.report(listing)
    if output.interactive() and not arguments.yes and not output.confirm(_QUESTION):
        raise TreewardError("Not trusted.")
    operations.trust(pool)
    output.say(_TRUSTED)
    return 0


def offer(pool: SlotPool) -> None:
    """Ask on the terminal before a slot is taken. Either answer is remembered."""
    try:
        if os.tcgetpgrp(0) != os.getpgrp():  # reading would stop a background job
            return
    except OSError:
        return
    output.say(f"This repository sets up its slots with these:\n{_listing(pool)}")
    if output.confirm(_QUESTION):
        operations.trust(pool)
        output.say(_TRUSTED)
    else:
        operations.decline(pool)


def _listing(pool: SlotPool) -> str:
    lines = [
        f"prepare: {step.run}" + (f"  (replaces {', '.join(step.outputs)})" if step.outputs else "")
        for step in pool.config.repo_steps
    ]
    lines += (f"{hook}: {line}" for hook, each in (pool.config.repo_hooks or {}).items() for line in each)
    lines += (f"env: {name}={value}" for name, value in (pool.config.repo_env or {}).items())
    lines += (
        f"agent {name}: {text.command(*words)}" for name, words in (pool.config.repo_agents or {}).items()
    )
    return "\n".join(map(text.printable, lines))
