"""What setting up Claude Code and setting up Codex share."""

import argparse
import os
import sys

from treeward import text, writers
from treeward.agents.hooks import self_check
from treeward.agents.hooks.hook_settings import Hooks, Settings
from treeward.cli import output
from treeward.errors import TreewardError
from treeward.guard.keeper import discovery


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--project", action="store_true", help="use this repository's settings, and not your own"
    )


def project_directory(name: str) -> str:
    root = writers.root_of(os.getcwd())
    if root is None:
        raise TreewardError("--project needs a git worktree, and this directory is not in one")
    return os.path.join(root, name)


def program(project: bool) -> list[str]:
    """How a hook starts treeward. A project's settings are shared, so they cannot name a path of ours."""
    if project:
        return ["treeward"]
    script = os.path.abspath(sys.argv[0])
    return [script] if os.path.basename(script) == "treeward" else [sys.executable, "-P", "-m", "treeward"]


def install(settings: Settings, hooks: Hooks) -> bool:
    self_check.check(hooks)
    changed = settings.apply(hooks)
    where = text.short_path(settings.path)
    output.say(f"Added treeward's hooks to {where}." if changed else f"{where} has treeward's hooks already.")
    output.say("Checked: in plan mode they refuse a write and let a read through.")
    return changed


def remove(settings: Settings) -> None:
    if discovery.describe(discovery.own()):
        raise TreewardError("a session cannot remove its own guard. Run this in a terminal of your own.")
    where = text.short_path(settings.path)
    output.say(
        f"Removed treeward's hooks from {where}."
        if settings.apply({})
        else f"No treeward hook is in {where}."
    )
