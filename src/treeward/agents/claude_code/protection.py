"""Whether Claude Code runs the guard's hooks, and whether its sandbox is on."""

from treeward.agents.claude_code import HOST, settings
from treeward.agents.hooks import protection
from treeward.agents.hooks.protection import Gap, Sandbox, setting


def gap() -> Gap | None:
    managed = settings.managed_files()
    off = setting(_files(), "disableAllHooks")
    if off.value is True and off.path in managed:
        return protection.switched_off(off.path, "disableAllHooks", managed=True)
    if any(f" hook {HOST}" in str(setting([path], "hooks", "PreToolUse").value) for path in managed):
        return None  # an administrator has installed the hooks where no other switch reaches them
    for name in ("allowManagedHooksOnly", "strictPluginOnlyCustomization"):
        value, path = setting(managed, name)
        if value is True or (isinstance(value, list) and "hooks" in value):
            return protection.switched_off(path, name, managed=True)
    if off.value is True:
        return protection.switched_off(off.path, "disableAllHooks")
    return protection.by_variable("CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE")


def sandbox() -> Sandbox:
    return Sandbox(setting(_files(), "sandbox", "enabled").value is True, "type /sandbox in Claude Code")


def _files() -> list[str]:
    return settings.every_file(protection.project())
