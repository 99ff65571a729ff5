"""What the guard is asked about one tool call: who makes it, and what it would change. Hooks load this."""

from types import SimpleNamespace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from treeward.guard.shell import Classification


class Caller(SimpleNamespace):
    """The session's agent, or one of its subagents."""

    cwd: str
    host_plan: bool | None = None  # whether the host is in its own plan mode; None if the event does not tell
    planning: bool = False  # this caller is in plan mode, though the session may not be
    subagent: bool = False  # a subagent whose `cwd` always shows the worktree that it was given


class Use(SimpleNamespace):
    """What the call would change."""

    edits: "Sequence[str]" = ()  # paths that count as an edit tool's
    commands: "Sequence[Classification]" = ()  # what counts as shell commands do
    changes_worktrees: bool = False  # the host would make or remove one

    # The rest is for an MCP or unknown tool.
    tool: str = ""
    elsewhere: bool = False  # it changes something that is in no worktree, such as a ticket or a database
    unplaced: bool = False  # where it writes depends on the directory that its server runs in
