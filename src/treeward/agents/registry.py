"""The hosts that treeward guards. To add one, give it a package beside this file and an entry in HOSTS.

The package has these modules, and nothing outside it knows the host's ways:

adapter.py   for a host that calls `treeward hook`: `Event(fields)`, `answer(event)`, `denial(reason)` and
             `switched_off()`
install.py   `FLAGS`; `set_up(remove, **flags)`, which yields messages; and `status(project)`.
             Its docstring is the help.
turns.py     what the events say about a task. With `resume_last`, it has `newest_conversation(directory)`,
             and with `resume_moved`, `goes_back(transcript)`.

Every hook loads this file, so it imports none of them until asked.
"""

import sys
from types import SimpleNamespace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# What `status` says of an installation.
MISSING = "missing"
OUTDATED = "outdated"
CURRENT = "current"


class HostSpec(SimpleNamespace):
    title: str
    program: str
    tested: str  # the release that CI runs
    package: str
    hooked: bool = True  # whether it calls `treeward hook`
    slow_events: tuple[str, ...] = ()  # those that have no deadline
    # The arguments that take up a conversation: a known one, one that was held in another directory if that
    # needs others, and the directory's newest. resuming.py fills in the words in braces.
    resume: tuple[str, ...]
    resume_moved: tuple[str, ...] = ()
    resume_last: tuple[str, ...] = ()
    alone: tuple[str, ...] = ()  # those that keep a conversation out of the host's daemon
    # Variables that the host sets in the model's shell: its session's id, its own pid, and any others.
    session_variables: tuple[str, ...] = ()
    pid_variables: tuple[str, ...] = ()
    other_variables: tuple[str, ...] = ()

    def load(self, module: str) -> "Any":
        name = f"treeward.agents.{self.package}.{module}"
        __import__(name)
        return sys.modules[name]


HOSTS = {
    "claude-code": HostSpec(
        title="Claude Code",
        program="claude",
        tested="2.1.358",
        package="claude_code",
        slow_events=("WorktreeCreate", "WorktreeRemove"),  # a checkout takes as long as it takes
        resume=("--resume", "{session}"),
        resume_moved=("--resume", "{session}", "--fork-session"),
        resume_last=("--continue",),
        session_variables=("CLAUDE_CODE_SESSION_ID",),
        pid_variables=("CLAUDE_PID",),
        # Not CLAUDECODE, which the editor extensions set in the user's own terminals too.
        other_variables=("CLAUDE_CODE_CHILD_SESSION",),
    ),
    "codex": HostSpec(
        title="Codex",
        program="codex",
        tested="0.177.4",
        package="codex",
        resume=("resume", "{session}", "-C", "{directory}"),
        alone=("--no-daemon",),
        resume_last=("resume", "--last"),
        session_variables=("CODEX_SESSION_ID", "CODEX_THREAD_ID"),
    ),
    "pi": HostSpec(
        title="Pi",
        program="pi",
        tested="1.11.0",
        package="pi",
        hooked=False,
        resume=("--session", "{transcript}"),
        resume_moved=("--fork", "{transcript}"),
        resume_last=("--continue",),
        session_variables=("PI_SESSION_ID",),
    ),
}


def host_of(command: list[str]) -> str:
    """The host that a command line starts, or ""."""
    program = command[0].rpartition("/")[2]
    return next((name for name, host in HOSTS.items() if host.program == program), "")
