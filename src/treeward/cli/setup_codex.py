"""Guard Codex's writes, through its hooks."""

import argparse
import os

from treeward.agents.codex import adapter
from treeward.agents.hooks import hook_settings
from treeward.cli import output, setup_hooks

_EVENTS = {"SessionStart": 30, "UserPromptSubmit": 30, "SessionEnd": 3}

configure = setup_hooks.add_flags


def run(arguments: argparse.Namespace) -> int:
    directory = setup_hooks.project_directory(".codex") if arguments.project else adapter.directory()
    settings = hook_settings.Settings(os.path.abspath(f"{directory}/hooks.json"), adapter.HOST)
    if arguments.remove:
        setup_hooks.remove(settings)
        return 0
    program = setup_hooks.program(arguments.project)
    setup_hooks.install(settings, hook_settings.hooks(program, adapter.HOST, adapter.TOOLS, _EVENTS))
    output.say("Start `codex` and trust the hooks when it asks. Until then it skips them, and is unguarded.")
    return 0
