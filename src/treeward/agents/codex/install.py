"""Guard Codex's writes, through its hooks."""

from collections.abc import Iterator

from treeward.agents import codex
from treeward.agents.codex import adapter
from treeward.agents.hooks import hook_settings, install

_EVENTS = {"SessionStart": 30, "UserPromptSubmit": 30, "SessionEnd": 3}
_EVENTS |= dict.fromkeys(adapter.TURN_EVENTS, 3)
FLAGS = install.FLAGS


def set_up(remove: bool, project: bool) -> Iterator[str]:
    settings = _settings(project)
    if remove:
        yield install.remove(settings)
        return
    yield from install.add(settings, _hooks(project))
    yield "Start `codex` and trust the hooks when it asks. Until then it skips them, and is unguarded."
    yield (
        "Codex's sandbox cannot commit without your approval. To let it, give it these in the worktree:\n"
        '  --add-dir "$(git rev-parse --git-common-dir)" --add-dir "$(git rev-parse --absolute-git-dir)"'
    )


def status(project: bool) -> str:
    return install.status(_settings(project), _hooks(project))


def _settings(project: bool) -> hook_settings.Settings:
    directory = install.directory(".codex" if project else "", codex.directory())
    return hook_settings.Settings(f"{directory}/hooks.json", codex.HOST)


def _hooks(project: bool) -> hook_settings.Hooks:
    return hook_settings.hooks(install.program(project), codex.HOST, [".*"], _EVENTS)
