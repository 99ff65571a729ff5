"""`treeward setup gemini`."""

import json
from collections.abc import Iterator

from treeward.agents import commands, gemini
from treeward.agents.gemini import adapter, launch
from treeward.agents.hooks import hook_settings, own_files
from treeward.agents.hooks.install import HookInstaller
from treeward.agents.hooks.translated import PREFIX


class Installer(HookInstaller):
    """Guard Gemini CLI's writes, through its hooks, and add the /treeward: commands."""

    host = adapter.Event.host
    project_folder = ".gemini"
    settings_file = "settings.json"
    has_comments = True
    before_tool = "BeforeTool"
    shell_tool = "run_shell_command"
    restart = "Restart Gemini CLI to use them."

    def users_folder(self) -> str:
        return gemini.directory()

    def hooks(self) -> hook_settings.Hooks:
        groups = hook_settings.for_every_tool(self.program, self.host, adapter.EVENTS.values())
        for group in groups.values():
            # Without a name, Gemini shows the whole command while it runs.
            group["hooks"][0] |= {"name": "treeward", "timeout": group["hooks"][0]["timeout"] * 1000}
        return {theirs: groups[ours] for theirs, ours in adapter.EVENTS.items()}

    def own_files(self) -> dict[str, str]:
        contents = {}
        for name, command in commands.TYPED.items():
            # The hook sees only the expanded text, so that begins with the command.
            prompt = f"{PREFIX}{name} {{{{args}}}}\n{own_files.unanswered(self.host)}"
            values = {"description": command.description, "prompt": prompt}
            lines = (f"{key} = {json.dumps(value)}\n" for key, value in values.items())
            contents[f"commands/treeward/{name}.toml"] = "".join(lines)
        return contents

    def add(self) -> Iterator[str]:
        if notice := launch.tidy():
            yield notice
        yield from super().add()
        yield (
            "Gemini runs no hook in a folder that you do not trust. "
            "If you trust a main checkout, treeward has Gemini trust its slots too."
        )

    def remove(self) -> Iterator[str]:
        yield from super().remove()
        if not self.in_project:
            launch.withdraw_trust()
