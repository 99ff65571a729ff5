"""Guard OpenCode's writes, through a plugin, and add the /treeward: commands."""

import json
import os
from collections.abc import Iterator

from treeward import files
from treeward.agents import commands
from treeward.agents.hooks import hook_settings, install, own_files
from treeward.agents.opencode import adapter

_HOST = adapter.Event.host
_PLACEHOLDER = 'JSON.parse("{}")'
FLAGS = install.FLAGS


def set_up(remove: bool, project: bool) -> Iterator[str]:
    if remove:
        yield install.remove_files(_files(project))
        return
    hooks = hook_settings.for_every_tool(install.program(project), _HOST, ["SessionEnd"])
    if (yield from install.add_files(_files(project), hooks, "bash")):
        yield "Restart OpenCode to use them. `opencode --pure` loads no plugin, and is unguarded."


def status(project: bool) -> str:
    return install.status_of_files(_files(project))


def _files(project: bool) -> own_files.OwnFiles:
    settings = {
        "program": [*install.program(project), "hook", _HOST],
        "commands": {f"treeward:{name}": command.description for name, command in commands.TYPED.items()},
        "unanswered": own_files.unanswered(_HOST),
        "failure": f"treeward: {hook_settings.failure(_HOST, 'treeward')}",
    }
    source = (files.read_bytes(os.path.join(os.path.dirname(__file__), "plugin.js")) or b"").decode()
    plugin = source.replace(_PLACEHOLDER, json.dumps(settings, indent=2))
    config = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    directory = install.directory(".opencode" if project else "", f"{config}/opencode")
    return own_files.OwnFiles(directory, {"plugins/treeward.js": plugin})
