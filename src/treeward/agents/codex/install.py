"""`treeward setup codex`."""

from collections.abc import Iterator

from treeward.agents import codex
from treeward.agents.codex import adapter
from treeward.agents.hooks import hook_settings
from treeward.agents.hooks.install import HookInstaller

_EVENTS = {"SessionStart": 30, "UserPromptSubmit": 30, "SessionEnd": 3}
_EVENTS |= dict.fromkeys(adapter.TURN_EVENTS, 3)


class Installer(HookInstaller):
    """Guard Codex's writes, through its hooks."""

    host = codex.HOST
    project_folder = ".codex"
    settings_file = "hooks.json"

    def users_folder(self) -> str:
        return codex.directory()

    def hooks(self) -> hook_settings.Hooks:
        return hook_settings.hooks(self.program, self.host, ".*", _EVENTS)

    def add(self) -> Iterator[str]:
        yield from super().add()
        yield "Start `codex` and trust the hooks when it asks. Until then it skips them, and is unguarded."
        yield (
            "Codex's sandbox cannot commit without your approval. To let it, give it these in the worktree:\n"
            '  --add-dir "$(git rev-parse --git-common-dir)" --add-dir "$(git rev-parse --absolute-git-dir)"'
        )
