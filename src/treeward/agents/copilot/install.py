"""Guard Copilot CLI's writes, through its hooks, and add the /treeward: commands."""

import json
from collections.abc import Iterator

from treeward import text
from treeward.agents import commands
from treeward.agents.copilot import adapter
from treeward.agents.hooks import hook_settings, install, own_files
from treeward.agents.hooks.translated import PREFIX

_HOST = adapter.Event.host
_HOOK_FILE = "hooks/treeward.json"
FLAGS = install.FLAGS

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


def set_up(remove: bool, project: bool) -> Iterator[str]:
    if remove:
        yield install.remove_files(_files(project))
        return
    if (yield from install.add_files(_files(project), _hooks(project), "Bash")):
        yield "Restart Copilot CLI to use them."
    if project:
        yield "Copilot skips a repository's hooks, and is unguarded, until you trust its folder."


def status(project: bool) -> str:
    return install.status_of_files(_files(project))


def _hooks(project: bool) -> hook_settings.Hooks:
    return hook_settings.for_every_tool(install.program(project), _HOST, adapter.EVENTS)


def _files(project: bool) -> own_files.OwnFiles:
    hooks = {}
    for event, group in _hooks(project).items():
        command, timeout = group["hooks"][0]["command"], group["hooks"][0]["timeout"]
        if event == "PreToolUse":  # Copilot drops stderr, where the wrapper gives its reason
            reason = hook_settings.failure(_HOST, "treeward")
            command = f"({command}) || {text.command('echo', json.dumps(adapter.Event.denial(reason)))}"
        hooks[event] = [{"type": "command", "bash": command, "timeoutSec": timeout}]
    contents = {_HOOK_FILE: json.dumps({"version": 1, "hooks": hooks}, indent=2) + "\n"}
    for name, each in commands.TYPED.items():
        contents[adapter.skill_file(name)] = _SKILL.format(name=name, command=each)
    directory = install.directory(".github" if project else "", adapter.directory())
    return own_files.OwnFiles(directory, contents, (own_files.UNANSWERED, f" hook {_HOST}"))
