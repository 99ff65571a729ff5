"""Whether Gemini CLI runs the guard's hooks, and whether its sandbox is on."""

import os
import sys

from treeward import text
from treeward.agents import gemini
from treeward.agents.gemini import launch
from treeward.agents.hooks import protection
from treeward.agents.hooks.protection import Gap, Sandbox, setting

_SYSTEM = "/Library/Application Support/GeminiCli" if sys.platform == "darwin" else "/etc/gemini-cli"


def gap() -> Gap | None:
    paths = _files()
    value, path = setting(paths, "hooksConfig", "enabled")
    if value is False:
        return protection.switched_off(path, "hooksConfig.enabled to false", managed=path == paths[-1])
    for path in paths:  # Gemini joins these lists
        if (
            isinstance(names := setting([path], "hooksConfig", "disabled").value, list)
            and "treeward" in names
        ):
            return protection.switched_off(
                path, "treeward in hooksConfig.disabled", managed=path == paths[-1]
            )
    asks = setting(paths, "security", "folderTrust", "enabled").value is not False
    if asks and launch.is_distrusted(here := protection.project()):
        reason = f"it runs no hook in {text.short_path(here)}, which you do not trust"
        return Gap(reason, "start gemini there, and type /permissions", pending=True)
    return None


def sandbox() -> Sandbox:
    whole = setting(_files(), "tools", "sandbox").value
    whole = whole.get("enabled") if isinstance(whole, dict) else whole
    if chosen := os.environ.get("GEMINI_SANDBOX", "").lower():
        whole = chosen not in ("0", "false")
    advice = f"set security.toolSandboxing to true in {text.short_path(gemini.directory())}/settings.json"
    return Sandbox(bool(whole or setting(_files(), "security", "toolSandboxing").value), advice)


def _files() -> list[str]:
    """Each overrides those before it."""
    system = os.environ.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or f"{_SYSTEM}/settings.json"
    defaults = (
        os.environ.get("GEMINI_CLI_SYSTEM_DEFAULTS_PATH") or f"{os.path.dirname(system)}/system-defaults.json"
    )
    return [
        defaults,
        f"{gemini.directory()}/settings.json",
        f"{protection.project()}/.gemini/settings.json",
        system,
    ]
