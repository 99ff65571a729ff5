"""`treeward setup claude-code`."""

from collections.abc import Iterator
from types import MappingProxyType

from treeward import text
from treeward.agents import claude_code, commands
from treeward.agents.claude_code import adapter
from treeward.agents.hooks import hook_settings, own_files
from treeward.agents.hooks.install import HookInstaller
from treeward.errors import TreewardError
from treeward.guard import waiting

# The prompt's hook stops itself after a few seconds, unless it has been told to wait for a writer.
_EVENTS = {"SessionStart": 30, "UserPromptSubmit": int(waiting.LONGEST) + 30, "SessionEnd": 5}
_EVENTS |= dict.fromkeys(adapter.TURN_EVENTS, 5)
_WORKTREE_EVENTS = {"WorktreeCreate": 3600, "WorktreeRemove": 600}

# A command must exist as a file before Claude Code lets it be typed.
_COMMAND_FILE = f"""\
---
description: {{0.description}}
argument-hint: "{{0.hint}}"
disable-model-invocation: true
---
{own_files.unanswered(claude_code.HOST)}
"""


class Installer(HookInstaller):
    """Guard Claude Code's writes, through its hooks, and add the /treeward: commands."""

    flags = MappingProxyType(
        {**HookInstaller.flags, "worktrees": "make `claude --worktree` lease warm slots from the pool"}
    )
    host = claude_code.HOST
    project_folder = ".claude"
    settings_file = "settings.json"
    restart = "Restart Claude Code to use them. For a status line, use `treeward guard segment`."

    def users_folder(self) -> str:
        return claude_code.directory()

    def hooks(self) -> hook_settings.Hooks:
        had_worktrees = any(map(self.settings.is_ours, self.settings.commands("WorktreeCreate")))
        events = _EVENTS | (_WORKTREE_EVENTS if had_worktrees or "worktrees" in self.given else {})
        return hook_settings.hooks(self.program, self.host, adapter.MATCHER, events)

    def own_files(self) -> dict[str, str]:
        typed = commands.TYPED.items()
        return {f"commands/treeward/{name}.md": _COMMAND_FILE.format(command) for name, command in typed}

    def add(self) -> Iterator[str]:
        only_ours = all(map(self.settings.is_ours, self.settings.commands("WorktreeCreate")))
        if "worktrees" in self.given and not only_ours:
            where = text.short_path(self.settings.path)
            raise TreewardError(
                f"{where} has a WorktreeCreate hook of its own. Remove it, or omit --worktrees."
            )
        yield from super().add()
