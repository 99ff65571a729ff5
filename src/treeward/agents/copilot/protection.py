"""Whether Copilot CLI runs the guard's hooks, and whether its sandbox is on."""

from treeward.agents.copilot import adapter
from treeward.agents.hooks import protection
from treeward.agents.hooks.protection import Gap, Sandbox, setting


def gap() -> Gap | None:
    shared = [
        f"{protection.project()}/.github/copilot/{name}.json" for name in ("settings", "settings.local")
    ]
    value, path = setting([*_users(), *shared], "disableAllHooks")
    return protection.switched_off(path, "disableAllHooks") if value else None


def sandbox() -> Sandbox:
    is_on = setting(_users(), "sandbox", "enabled").value is True
    return Sandbox(is_on, "type /sandbox enable in Copilot CLI")


def _users() -> list[str]:
    return [f"{adapter.directory()}/{name}.json" for name in ("config", "settings")]
