"""The hosts that treeward guards. To add one, give it a package beside this file and an entry in HOSTS.

Every hook loads this file, so it names modules and imports none.
"""

from types import SimpleNamespace


class HostSpec(SimpleNamespace):
    title: str
    program: str
    # The arguments that take up a conversation: a known one, one that was held in another directory if that
    # needs others, and the directory's newest. resuming.py fills in the words in braces.
    resume: tuple[str, ...]
    resume_moved: tuple[str, ...] = ()
    resume_last: tuple[str, ...]
    alone: tuple[str, ...] = ()  # those that keep a conversation out of the host's daemon
    # A module with `FLAGS` and `set_up(remove, **flags)`, which yields messages. Its docstring is the help.
    installer: str
    # A module with `answer(event)` and `switched_off()`, if the host calls `treeward hook`.
    adapter: str = ""
    # Variables that the host sets in the model's shell: its session's id, its own pid, and any others.
    session_variables: tuple[str, ...]
    pid_variables: tuple[str, ...] = ()
    other_variables: tuple[str, ...] = ()


HOSTS = {
    "claude-code": HostSpec(
        title="Claude Code",
        program="claude",
        resume=("--resume", "{session}"),
        resume_moved=("--resume", "{session}", "--fork-session"),
        resume_last=("--continue",),
        installer="treeward.agents.claude_code.install",
        adapter="treeward.agents.claude_code.adapter",
        session_variables=("CLAUDE_CODE_SESSION_ID",),
        pid_variables=("CLAUDE_PID",),
        # Not CLAUDECODE, which the editor extensions set in the user's own terminals too.
        other_variables=("CLAUDE_CODE_CHILD_SESSION",),
    ),
    "codex": HostSpec(
        title="Codex",
        program="codex",
        resume=("resume", "{session}", "-C", "{directory}"),
        alone=("--no-daemon",),
        resume_last=("resume", "--last"),
        installer="treeward.agents.codex.install",
        adapter="treeward.agents.codex.adapter",
        session_variables=("CODEX_SESSION_ID", "CODEX_THREAD_ID"),
    ),
    "pi": HostSpec(
        title="Pi",
        program="pi",
        resume=("--session", "{transcript}"),
        resume_moved=("--fork", "{transcript}"),
        resume_last=("--continue",),
        installer="treeward.agents.pi.install",
        session_variables=("PI_SESSION_ID",),
    ),
}


def host_of(command: list[str]) -> str:
    """The host that a command line starts, or ""."""
    program = command[0].rpartition("/")[2]
    return next((name for name, host in HOSTS.items() if host.program == program), "")
