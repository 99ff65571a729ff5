"""Guard Codex's writes, through its hooks."""

import os
from collections.abc import Iterator

from treeward.agents.codex import adapter
from treeward.agents.hooks import hook_settings, install

_EVENTS = {"SessionStart": 30, "UserPromptSubmit": 30, "SessionEnd": 3}
_EVENTS |= dict.fromkeys(adapter.TURN_EVENTS, 3)
FLAGS = install.FLAGS


def set_up(remove: bool, project: bool) -> Iterator[str]:
    directory = install.project_directory(".codex") if project else adapter.directory()
    settings = hook_settings.Settings(os.path.abspath(f"{directory}/hooks.json"), adapter.HOST)
    if remove:
        yield install.remove(settings)
        return
    program = install.program(project)
    yield from install.add(settings, hook_settings.hooks(program, adapter.HOST, adapter.TOOLS, _EVENTS))
    yield "Start `codex` and trust the hooks when it asks. Until then it skips them, and is unguarded."
