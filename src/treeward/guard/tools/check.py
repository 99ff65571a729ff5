"""The decision on an MCP or unknown tool. A check returns to allow, and raises TreewardError to refuse."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from treeward import text
from treeward.errors import TreewardError
from treeward.guard import UNGUARDED, checks, shell
from treeward.guard.session import Session


def check_tool(
    session: Session,
    name: str,
    arguments: object,
    cwd: str,
    annotations: object = None,
    *,
    planning: bool = False,
) -> None:
    """Allow or refuse a call. `annotations` is MCP's object, with `readOnlyHint`, if the host has it."""
    from treeward.guard.tools import judge  # a keeper leaves this to the hook

    if session.state != UNGUARDED or planning:
        use = judge.judge(name, arguments, cwd, annotations, setting(session, name))
        check_judged(session, name, use.edits, use.commands, cwd, planning=planning)


def setting(session: Session, name: str) -> str:
    """READS or WRITES if the user's settings say what the tool does, else ""."""
    try:
        settings = session.settings()
    except TreewardError:
        return ""
    listed = ((shell.WRITES, settings.guard_writing_tools), (shell.READS, settings.guard_reading_tools))
    return next(
        (effect for effect, globs in listed for each in globs if fnmatchcase(_plain(name), _plain(each))), ""
    )


def _plain(name: str) -> str:
    """Each host joins a server's name and a tool's in its own way. One setting serves them all."""
    return name.lower().replace("-", "_").replace("__", "_").removeprefix("mcp_")


def check_judged(
    session: Session,
    name: str,
    edits: Sequence[str],
    commands: Sequence[shell.Classification],
    cwd: str,
    *,
    planning: bool = False,
) -> None:
    try:
        for found in commands:
            checks.check_classified(session, found, cwd, planning=planning)
        if edits:
            checks.check_writes(session, edits, cwd, planning=planning)
    except TreewardError as error:
        if setting(session, name):
            raise
        raise TreewardError(
            f"{error}\nIf {text.printable(name[:80])} never writes on this machine, the user can add it to "
            "the setting guard.reading_tools."
        ) from None
