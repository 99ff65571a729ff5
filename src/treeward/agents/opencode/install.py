"""`treeward setup opencode`."""

import json
import os

from treeward import files
from treeward.agents import commands
from treeward.agents.hooks import hook_settings, own_files
from treeward.agents.hooks.install import HookInstaller
from treeward.agents.opencode import adapter

_INBOX = "../pi/shim/inbox.js"
_PLACEHOLDER = 'JSON.parse("{}")'


class Installer(HookInstaller):
    """Guard OpenCode's writes, through a plugin, and add the /treeward: commands."""

    host = adapter.Event.host
    project_folder = ".opencode"
    shell_tool = "bash"
    restart = "Restart OpenCode to use them. `opencode --pure` loads no plugin, and is unguarded."

    def users_folder(self) -> str:
        return f"{os.environ.get('XDG_CONFIG_HOME') or os.path.expanduser('~/.config')}/opencode"

    def hooks(self) -> hook_settings.Hooks:
        """These stand in for the plugin while setup checks the program."""
        return hook_settings.for_every_tool(self.program, self.host, ["SessionEnd"])

    def own_files(self) -> dict[str, str]:
        settings = {
            "program": [*self.program, "hook", self.host],
            "commands": {f"treeward:{name}": command.description for name, command in commands.TYPED.items()},
            "unanswered": own_files.unanswered(self.host),
            "failure": f"treeward: {hook_settings.failure(self.host, 'treeward')}",
        }
        # OpenCode takes each file in the folder, and each export, for a plugin. So all goes in one file.
        inbox = _source(_INBOX).replace("export function", "function")
        source = _source("plugin.js").replace(f'import {{ listen }} from "{_INBOX}";\n', inbox)
        return {"plugins/treeward.js": source.replace(_PLACEHOLDER, json.dumps(settings, indent=2))}


def _source(path: str) -> str:
    return (files.read_bytes(os.path.join(os.path.dirname(__file__), path)) or b"").decode()
