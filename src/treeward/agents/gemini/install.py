"""Guard Gemini CLI's writes, through its hooks, and add the /treeward: commands."""

import json
from collections.abc import Iterator

from treeward.agents import commands, gemini
from treeward.agents.gemini import adapter, launch
from treeward.agents.hooks import hook_settings, install, own_files
from treeward.agents.hooks.translated import PREFIX

_HOST = adapter.Event.host
FLAGS = install.FLAGS


def set_up(remove: bool, project: bool) -> Iterator[str]:
    settings, command_files = _places(project)
    if remove:
        yield install.remove(settings)
        command_files.remove()
        if not project:
            launch.withdraw_trust()
        return
    if notice := launch.tidy():
        yield notice
    command_files.require_room()
    if (yield from install.add(settings, _hooks(project), "BeforeTool", "run_shell_command")):
        yield "Restart Gemini CLI to use them."
    command_files.write()
    yield (
        "Gemini runs no hook in a folder that you do not trust. "
        "If you trust a main checkout, treeward has Gemini trust its slots too."
    )


def status(project: bool) -> str:
    settings, command_files = _places(project)
    return install.status(settings, _hooks(project), command_files)


def _places(project: bool) -> tuple[hook_settings.Settings, own_files.OwnFiles]:
    directory = install.directory(".gemini" if project else "", gemini.directory())
    contents = {}
    for name, command in commands.TYPED.items():
        # The hook sees only the expanded text, so that begins with the command.
        prompt = f"{PREFIX}{name} {{{{args}}}}\n{own_files.unanswered(_HOST)}"
        values = {"description": command.description, "prompt": prompt}
        lines = (f"{key} = {json.dumps(value)}\n" for key, value in values.items())
        contents[f"commands/treeward/{name}.toml"] = "".join(lines)
    settings = hook_settings.Settings(f"{directory}/settings.json", _HOST, comments=True)
    return settings, own_files.OwnFiles(directory, contents)


def _hooks(project: bool) -> hook_settings.Hooks:
    groups = hook_settings.for_every_tool(install.program(project), _HOST, adapter.EVENTS.values())
    for group in groups.values():
        # Without a name, Gemini shows the whole command while it runs.
        group["hooks"][0] |= {"name": "treeward", "timeout": group["hooks"][0]["timeout"] * 1000}
    return {theirs: groups[ours] for theirs, ours in adapter.EVENTS.items()}
