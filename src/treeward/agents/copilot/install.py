"""`treeward setup copilot`."""

import json
from collections.abc import Iterator

from treeward import text
from treeward.agents import commands
from treeward.agents.copilot import adapter
from treeward.agents.hooks import hook_settings, own_files
from treeward.agents.hooks.install import HookInstaller
from treeward.agents.hooks.translated import PREFIX

_HOST = adapter.Event.host

# Copilot's only custom commands are skills. The hook sees the expanded text, so that begins with the command.
_SKILL = f"""\
---
name: treeward:{{name}}
description: {{command.description}}
disable-model-invocation: true
---
{PREFIX}{{name}} $ARGUMENTS
{own_files.unanswered(_HOST)}
"""


class Installer(HookInstaller):
    """Guard Copilot CLI's writes, through its hooks, and add the /treeward: commands."""

    host = _HOST
    project_folder = ".github"
    marks = (own_files.UNANSWERED, f" hook {_HOST}")
    restart = "Restart Copilot CLI to use them."

    def users_folder(self) -> str:
        return adapter.directory()

    def hooks(self) -> hook_settings.Hooks:
        return hook_settings.for_every_tool(self.program, self.host, adapter.EVENTS)

    def own_files(self) -> dict[str, str]:
        hooks = {}
        for event, group in self.hooks().items():
            command, timeout = group["hooks"][0]["command"], group["hooks"][0]["timeout"]
            if event == "PreToolUse":  # Copilot drops stderr, where the wrapper gives its reason
                denial = adapter.Event.denial(hook_settings.failure(self.host, "treeward"))
                command = f"({command}) || {text.command('echo', json.dumps(denial))}"
            hooks[event] = [{"type": "command", "bash": command, "timeoutSec": timeout}]
        contents = {"hooks/treeward.json": json.dumps({"version": 1, "hooks": hooks}, indent=2) + "\n"}
        for name, each in commands.TYPED.items():
            contents[adapter.skill_file(name)] = _SKILL.format(name=name, command=each)
        return contents

    def add(self) -> Iterator[str]:
        yield from super().add()
        if self.in_project:
            yield "Copilot skips a repository's hooks, and is unguarded, until you trust its folder."
