"""Guard Claude Code's writes, through its hooks, and add the /treeward: commands."""

import contextlib
import os
from collections.abc import Iterator

from treeward import files, text
from treeward.agents.claude_code import adapter
from treeward.agents.claude_code.commands import COMMANDS
from treeward.agents.hooks import hook_settings, install
from treeward.errors import TreewardError

_EVENTS = {"SessionStart": 30, "UserPromptSubmit": 30, "SessionEnd": 5}
_EVENTS |= dict.fromkeys(adapter.TURN_EVENTS, 5)
_WORKTREE_EVENTS = {"WorktreeCreate": 3600, "WorktreeRemove": 600}

# A command must exist as a file before Claude Code lets it be typed. The hook answers it first.
_BODY = "treeward's hook should have answered this command, and did not, so nothing has changed."
_COMMAND_FILE = f"""\
---
description: {{description}}
argument-hint: "{{hint}}"
disable-model-invocation: true
---
{_BODY}
Tell the user so, and that `treeward setup claude-code` repairs the hook. Do nothing else.
"""

FLAGS = {**install.FLAGS, "worktrees": "make `claude --worktree` lease warm slots from the pool"}


def set_up(remove: bool, project: bool, worktrees: bool) -> Iterator[str]:
    directory = install.project_directory(".claude") if project else adapter.directory()
    directory = os.path.abspath(directory)
    settings = hook_settings.Settings(f"{directory}/settings.json", adapter.HOST)
    commands = f"{directory}/commands/treeward"
    if remove:
        yield install.remove(settings)
        _remove_commands(commands)
        return
    where = text.short_path(settings.path)
    if settings.values.get("disableAllHooks"):
        raise TreewardError(f"{where} sets disableAllHooks, so the guard would never run. Unset it first.")
    creators = settings.commands("WorktreeCreate")
    if worktrees and not all(map(settings.is_ours, creators)):
        raise TreewardError(f"{where} has a WorktreeCreate hook of its own. Remove it, or omit --worktrees.")
    for name in COMMANDS:
        if not _may_replace(path := f"{commands}/{name}.md"):
            raise TreewardError(
                f"{text.short_path(path)} is not treeward's, and was kept. Move it away first."
            )
    worktrees = worktrees or any(map(settings.is_ours, creators))
    events = _EVENTS | (_WORKTREE_EVENTS if worktrees else {})
    program = install.program(project)
    hooks = hook_settings.hooks(program, adapter.HOST, adapter.TOOLS, events)
    if (yield from install.add(settings, hooks)):
        yield "Restart Claude Code to use them. For a status line, use `treeward guard segment`."
    _write_commands(commands)


def _may_replace(path: str) -> bool:
    content = files.read_bytes(path)
    return content is None or _BODY.encode() in content


def _write_commands(directory: str) -> None:
    os.makedirs(directory, exist_ok=True)
    for name, command in COMMANDS.items():
        content = _COMMAND_FILE.format(description=command.description, hint=command.hint).encode()
        if files.read_bytes(f"{directory}/{name}.md") != content:
            files.replace_file(f"{directory}/{name}.md", content)


def _remove_commands(directory: str) -> None:
    for name in COMMANDS:
        if _may_replace(f"{directory}/{name}.md"):
            files.remove_file(f"{directory}/{name}.md")
    with contextlib.suppress(OSError):  # the user has other files there
        os.rmdir(directory)
        os.rmdir(os.path.dirname(directory))
