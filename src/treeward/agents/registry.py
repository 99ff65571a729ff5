"""The hosts that treeward guards. To add one, give it a package beside this file and an entry in HOSTS.

The package has these modules. Outside it, the host's program is named in pool/environment/names.py.

adapter.py   for a host that calls `treeward hook`: `Event`, a subclass of hooks/translated.py's
install.py   `Installer`, a subclass of hooks/install.py's, or for a host with no hooks of installer.py's
protection.py  for a host that calls `treeward hook`: `gap()`, why it would skip the hooks, and `sandbox()`
turns.py     what the events say about a task, if hooks/turns.py will not do.
             With `resume_last`, it has `newest_conversation(directory)`, with `resume_moved`,
             `goes_back(transcript)`, and with `brought`, `bring(session, directory)`.
launch.py    with `prepares`: `prepare(checkout, main, command)`, which returns a notice or "", and with
             `tidies`, `tidy()`, which returns the same once slots have been removed. With
             `prompts_behind_dialogs`, `is_hooked()`.
daemon.py    with `has_daemon`: `kept_apart(command, environment)`, the command that gives the agent that
             environment and not the daemon's

Every hook loads this file, so it imports none of them until asked.
"""

import os
import sys
from types import SimpleNamespace

from treeward.errors import TreewardError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    from treeward.agents.hooks.protection import Gap, Sandbox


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
    brought: bool = False  # a conversation must be brought to another directory before it is taken up there
    homes: tuple[str, ...]  # the variables that say where it keeps its settings and conversations
    # The arguments for a first prompt, and others for a resumed conversation, if that would lose it.
    prompt: tuple[str, ...] = ("--", "{prompt}")
    resumed_prompt: tuple[str, ...] = ()
    prompts_behind_dialogs: bool = False  # it runs that prompt, without hooks, while it asks for trust
    box_markers: tuple[
        str, ...
    ] = ()  # what its prompt box begins with; none if it has a channel for messages
    box_may_be_bare: bool = False  # under NO_COLOR, it has empty lines around it and no rules
    announces_start: bool = False  # a hook fires before its first prompt, and it is not ready until then
    loading: float = 0  # seconds after that in which a resumed conversation would lose a prompt, or its past
    has_daemon: bool = False  # which serves all terminals, with the environment of the first
    # Variables that the host sets in the model's shell: its session's id, its own pid, and any others.
    session_variables: tuple[str, ...] = ()
    pid_variables: tuple[str, ...] = ()
    other_variables: tuple[str, ...] = ()
    # Whether a slot needs preparing for it, given whether it is the command that is about to start there.
    prepares: "Callable[[bool], bool] | None" = None
    tidies: bool = False  # what was prepared lies outside the slot, so it must be taken back

    def load(self, module: str) -> "Any":
        name = f"treeward.agents.{self.package}.{module}"
        __import__(name)
        return sys.modules[name]

    def gap(self) -> "Gap | None":
        """Why the host would run unguarded in this directory, though the hooks were installed."""
        return self.load("protection").gap() if self.hooked else None

    def sandbox(self) -> "Sandbox | None":
        """None if the host has no sandbox of its own."""
        return self.load("protection").sandbox() if self.hooked else None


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
        homes=("CLAUDE_CONFIG_DIR",),
        announces_start=True,
        box_markers=("\u276f",),
        has_daemon=True,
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
        has_daemon=True,
        resume_last=("resume", "--last"),
        homes=("CODEX_HOME",),
        box_markers=("\u203a",),
        box_may_be_bare=True,
        session_variables=("CODEX_SESSION_ID", "CODEX_THREAD_ID"),
        prepares=lambda starting: starting,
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
        homes=("PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR"),
        session_variables=("PI_SESSION_ID",),
    ),
    # Neither OpenCode nor Copilot has `resume_last`: each continues the newest of the whole repository.
    "opencode": HostSpec(
        title="OpenCode",
        program="opencode",
        tested="1.19.5",
        package="opencode",
        resume=("--session", "{session}"),
        brought=True,
        homes=("XDG_DATA_HOME", "XDG_CONFIG_HOME", "OPENCODE_CONFIG_DIR"),
        prompt=("--prompt={prompt}",),
        resumed_prompt=(
            "--mini",
            "--prompt={prompt}",
        ),  # its full interface drops one that comes with --session
        session_variables=("TREEWARD_OPENCODE_SESSION",),
        pid_variables=("OPENCODE_PID",),
    ),
    "gemini": HostSpec(
        title="Gemini CLI",
        program="gemini",
        tested="0.72.0",
        package="gemini",
        resume=("--resume", "{session}"),
        resume_moved=("--session-file", "{transcript}"),
        resume_last=("--resume", "latest"),
        homes=("GEMINI_CLI_HOME",),
        prompt=("--prompt-interactive={prompt}",),
        resumed_prompt=("--prompt={prompt}",),  # its terminal UI sends one before it has loaded the history
        prompts_behind_dialogs=True,
        announces_start=True,
        loading=2,
        box_markers=(">", "*"),
        other_variables=("GEMINI_CLI",),
        prepares=lambda _: "GEMINI_CLI_HOME" in os.environ or os.path.isdir(os.path.expanduser("~/.gemini")),
        tidies=True,
    ),
    "copilot": HostSpec(
        title="Copilot CLI",
        program="copilot",
        tested="1.0.102",
        package="copilot",
        resume=("--resume", "{session}", "-C", "{directory}"),
        homes=("COPILOT_HOME",),
        prompt=("--interactive={prompt}",),
        box_markers=("\u276f",),
        session_variables=("COPILOT_AGENT_SESSION_ID",),
    ),
}


def host_of(command: list[str]) -> str:
    """The host that a command line starts, or ""."""
    program = command[0].rpartition("/")[2]
    return next((name for name, host in HOSTS.items() if host.program == program), "")


def kept_apart(command: list[str], environment: dict[str, str]) -> list[str]:
    """The command line by which an agent gets a slot's `environment`, whatever daemon is running."""
    host = HOSTS.get(host_of(command))
    return host.load("daemon").kept_apart(command, environment) if host and host.has_daemon else command


def prepare_slot(checkout: str, main: str, command: list[str] | None = None) -> "Iterator[str]":
    """Make a slot ready for the hosts that may start there. Yields notices, and never fails."""
    starting = host_of(command) if command else ""
    for name, host in HOSTS.items():
        if host.prepares and host.prepares(name == starting):
            try:
                notice = host.load("launch").prepare(checkout, main, command or [])
            except (TreewardError, OSError) as error:
                notice = f"This slot could not be made ready for {host.title}: {error}"
            if notice:
                yield notice


def forget_removed_slots() -> "Iterator[str]":
    """Take back what `prepare_slot` did for slots that are gone. Yields notices, and never fails."""
    for host in HOSTS.values():
        if host.tidies and host.prepares and host.prepares(False):
            try:
                notice = host.load("launch").tidy()
            except (TreewardError, OSError) as error:
                notice = f"{host.title}'s settings may still name a removed slot: {error}"
            if notice:
                yield notice
