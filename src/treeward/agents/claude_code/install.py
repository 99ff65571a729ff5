"""Guard Claude Code's writes, through its hooks, and add the /treeward: commands."""

from collections.abc import Iterator

from treeward import text
from treeward.agents import claude_code, commands
from treeward.agents.claude_code import adapter
from treeward.agents.hooks import hook_settings, install, own_files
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

FLAGS = {**install.FLAGS, "worktrees": "make `claude --worktree` lease warm slots from the pool"}


def set_up(remove: bool, project: bool, worktrees: bool = False) -> Iterator[str]:
    settings, command_files = _places(project)
    if remove:
        yield install.remove(settings)
        command_files.remove()
        return
    if worktrees and not all(map(settings.is_ours, settings.commands("WorktreeCreate"))):
        where = text.short_path(settings.path)
        raise TreewardError(f"{where} has a WorktreeCreate hook of its own. Remove it, or omit --worktrees.")
    command_files.require_room()
    if (yield from install.add(settings, _hooks(settings, project, worktrees))):
        yield "Restart Claude Code to use them. For a status line, use `treeward guard segment`."
    command_files.write()


def status(project: bool) -> str:
    settings, command_files = _places(project)
    return install.status(settings, _hooks(settings, project, worktrees=False), command_files)


def _places(project: bool) -> tuple[hook_settings.Settings, own_files.OwnFiles]:
    directory = install.directory(".claude" if project else "", claude_code.directory())
    contents = {
        f"commands/treeward/{name}.md": _COMMAND_FILE.format(command)
        for name, command in commands.TYPED.items()
    }
    settings = hook_settings.Settings(f"{directory}/settings.json", claude_code.HOST)
    return settings, own_files.OwnFiles(directory, contents)


def _hooks(settings: hook_settings.Settings, project: bool, worktrees: bool) -> hook_settings.Hooks:
    worktrees = worktrees or any(map(settings.is_ours, settings.commands("WorktreeCreate")))
    events = _EVENTS | (_WORKTREE_EVENTS if worktrees else {})
    return hook_settings.hooks(install.program(project), claude_code.HOST, [adapter.MATCHER], events)
