"""What a host's own settings say: whether it runs the guard's hooks, and whether its sandbox is on."""

import os
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from treeward import files, text
from treeward.agents.hooks.json_file import JsonFile
from treeward.errors import TreewardError
from treeward.vcs import layout


class Gap(NamedTuple):
    """Why a host runs without the guard though the hooks are installed."""

    reason: str
    next_step: str
    pending: bool = False  # it waits for an answer that the user can give only after setup


class Sandbox(NamedTuple):
    is_on: bool
    to_turn_on: str


class Setting(NamedTuple):
    value: Any = None
    path: str = ""


def project() -> str:
    """Where a host that started here would look for a project's settings."""
    return layout.root_of(here := files.real_path(os.getcwd())) or here


def read_json(path: str) -> dict[str, Any]:
    try:
        return dict(JsonFile(path, comments=True).values)
    except (TreewardError, OSError):
        return {}  # the host cannot take a setting from it either


def setting(paths: Iterable[str], *keys: str, read: Callable[[str], dict[str, Any]] = read_json) -> Setting:
    """The value at `keys` in the last of these files that has one."""
    found = Setting()
    for path in paths:
        value: Any = read(path)
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        found = found if value is None else Setting(value, path)
    return found


def switched_off(path: str, name: str, *, managed: bool = False) -> Gap:
    where = text.short_path(path)
    who = "ask your administrator to take" if managed else "take"
    return Gap(f"{where} sets {name}, so the guard would never run", f"{who} that out of {where}")


def by_variable(*names: str) -> Gap | None:
    name = next((name for name in names if os.environ.get(name, "").lower() in ("1", "true")), None)
    return Gap(f"{name} is set, so the guard would never run", f"unset {name}") if name else None


def refusal(title: str, gap: Gap) -> TreewardError:
    return TreewardError(f"{title} is unguarded: {gap.reason}.\nNext: {gap.next_step}")
