"""What the user's settings say about an MCP or unknown tool."""

from fnmatch import fnmatchcase

from treeward import text
from treeward.errors import TreewardError
from treeward.guard import shell
from treeward.guard.session import Session


def effect_of(session: Session, name: str) -> str:
    """READS or WRITES if the user's settings say what the tool does, else ""."""
    try:
        settings = session.settings()
    except TreewardError:
        return ""
    listed = ((shell.WRITES, settings.guard_writing_tools), (shell.READS, settings.guard_reading_tools))
    for effect, globs in listed:
        if any(fnmatchcase(_plain(name), _plain(each)) for each in globs):
            return effect
    return ""


def _plain(name: str) -> str:
    """Each host joins a server's name and a tool's in its own way. One setting serves them all."""
    return name.lower().replace("-", "_").replace("__", "_").removeprefix("mcp_")


def with_advice(session: Session, name: str, refusal: TreewardError) -> TreewardError:
    """Unless the user has said what the tool does, the guard has guessed. Say how to correct that."""
    if effect_of(session, name):
        return refusal
    return TreewardError(
        f"{refusal}\nIf {text.printable(name[:80])} only reads, the user can add it to the setting "
        "guard.reading_tools."
    )
