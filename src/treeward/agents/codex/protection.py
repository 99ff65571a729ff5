"""Whether Codex runs the guard's hooks, and whether its sandbox is on."""

import hashlib
import json
import tomllib
from typing import Any

from treeward import files, text
from treeward.agents import codex
from treeward.agents.hooks import protection
from treeward.agents.hooks.hook_settings import Settings
from treeward.agents.hooks.protection import Gap, Sandbox, Setting
from treeward.vcs import layout

_SYSTEM = "/etc/codex"
_MANAGED = (f"{_SYSTEM}/managed_config.toml", f"{_SYSTEM}/requirements.toml")


def gap() -> Gap | None:
    for name in ("hooks", "codex_hooks"):  # the second is its older name
        value, path = _setting("features", name)
        if value is False:
            return protection.switched_off(path, f"features.{name} = false", managed=path in _MANAGED)
        if value:
            break
    value, path = protection.setting(_MANAGED[-1:], "allow_managed_hooks_only", read=_read)
    if value is True:
        ours = any(f" hook {codex.HOST}" in str(_read(each).get("hooks")) for each in _MANAGED)
        return None if ours else protection.switched_off(path, "allow_managed_hooks_only", managed=True)
    return _unapproved()


def sandbox() -> Sandbox:
    chosen = _setting("default_permissions")
    value, path = chosen if chosen.value else _setting("sandbox_mode")
    advice = f"take danger-full-access out of {text.short_path(path)}"
    return Sandbox(not str(value).endswith("danger-full-access"), advice)


def _unapproved() -> Gap | None:
    """Codex silently skips a hook that the user has not trusted in its present form, or has switched off."""
    root = protection.project()
    places = (codex.directory(), f"{root}/.codex", f"{layout.main_checkout(root)}/.codex")
    states = protection.setting([_users()], "hooks", "state", read=_read).value or {}
    approvals = {}
    for key, state in states.items():
        path, _, position = key.partition(":pre_tool_use:")
        approvals[files.real_path(path), position] = state
    checks = [
        (approvals.get((files.real_path(path), position), {}), digest)
        for path in (f"{place}/hooks.json" for place in places)
        for position, digest in _checks_in(path).items()
    ]
    trusted = [state for state, digest in checks if state.get("trusted_hash") == digest]
    if not checks or any(state.get("enabled") is not False for state in trusted):
        return None
    if trusted:
        return Gap("the guard's hook is switched off", "start codex, type /hooks, and switch it on")
    return Gap("it skips the hooks until you trust them", "start codex, and trust the hooks", pending=True)


def _checks_in(path: str) -> dict[str, str]:
    """The position of each hook of ours that checks tools, and the hash by which Codex trusts it."""
    settings, found = Settings(path, codex.HOST), {}
    for at, group in enumerate(settings.values.get("hooks", {}).get("PreToolUse", [])):
        for within, hook in enumerate(group.get("hooks", [])):
            if settings.is_ours(hook.get("command")):
                known = {**group, "event_name": "pre_tool_use", "hooks": [{"async": False, **hook}]}
                spelt = json.dumps(known, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
                found[f"{at}:{within}"] = (
                    f"sha256:{hashlib.sha256(spelt.encode(errors='replace')).hexdigest()}"
                )
    return found


def _users() -> str:
    return f"{codex.directory()}/config.toml"


def _setting(*keys: str) -> Setting:
    paths = (f"{_SYSTEM}/config.toml", _users(), f"{protection.project()}/.codex/config.toml", *_MANAGED)
    return protection.setting(paths, *keys, read=_read)


def _read(path: str) -> dict[str, Any]:
    try:
        return tomllib.loads((files.read_bytes(path) or b"").decode())
    except (OSError, ValueError):
        return {}  # Codex does not start with such a file
