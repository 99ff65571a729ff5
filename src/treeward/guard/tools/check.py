"""The decision on an MCP or unknown tool. A check returns to allow, and raises TreewardError to refuse."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from treeward import files, text
from treeward.errors import TreewardError
from treeward.guard import UNGUARDED, checks, shell, slot_access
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
        if use.elsewhere:
            check_elsewhere(session, name, planning=planning)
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
        raise _correctable(session, name, error) from None


def check_elsewhere(session: Session, name: str, *, planning: bool = False) -> None:
    """A change outside every worktree needs no write lock, so only plan mode refuses it."""
    try:
        refusal = f"`{text.printable(name[:80])}` is refused: it may change something."
        checks.require_not_planning(session, refusal, planning=planning)
    except TreewardError as error:
        raise _correctable(session, name, error) from None


def check_unplaced(session: Session, name: str, cwd: str) -> None:
    """A subagent at `cwd` shares its session's servers, which do not run in the subagent's worktree."""
    own = slot_access.isolated_worktree(session.origin, files.real_path(cwd))
    if own and session.state != UNGUARDED:
        error = TreewardError(
            f"`{text.printable(name[:80])}` is refused: its server would write in the session's worktree. "
            f"This subagent works in {text.printable(own)}, so give the tool an absolute path there. "
            "If it takes none, use the edit tool or the shell."
        )
        raise _correctable(session, name, error)


def _correctable(session: Session, name: str, error: TreewardError) -> TreewardError:
    if setting(session, name):
        return error
    return TreewardError(
        f"{error}\nIf {text.printable(name[:80])} only reads, the user can add it to the setting "
        "guard.reading_tools."
    )
