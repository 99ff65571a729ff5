"""Whether OpenCode loads the guard's plugin. It has no sandbox."""

from treeward.agents.hooks import protection
from treeward.agents.hooks.protection import Gap


def gap() -> Gap | None:
    return protection.by_variable("OPENCODE_PURE")


def sandbox() -> None:
    return None
