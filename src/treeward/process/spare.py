"""Leaving alone what a person shares with other work."""

import os
from collections.abc import Iterable

from treeward import files
from treeward.process import services, table
from treeward.process.entry import Process
from treeward.process.table import with_descendants

# A name with this ending spares the program only as a person uses it, and not as a test drives it.
DESKTOP = " (desktop)"
# The first terminal that needs one of these starts it, and it then serves them all. Each bears the same name
# as the program's other processes.
_DAEMONS = ("codex (daemon)", "claude (daemon)", "ssh (master)", "sccache (server)")
_CODEX_DAEMON, _CLAUDE_DAEMON, _SSH_MASTER, _SCCACHE_SERVER = _DAEMONS
_CODEX_DAEMON_WORDS = {"--managed-daemon", "pid-update-loop"}

_SERVERS = (
    *("tmux", "screen", "zellij", "herdr", "ssh-agent", "gpg-agent", "dirmngr", "keyboxd"),
    *("lima", "limactl", "colima", "no-mistakes"),
)
_CLIPBOARDS = ("xclip", "xsel", "wl-copy")  # what was copied is lost when these end
_EDITORS = (
    *("code", "code-insiders", "code-oss", "Visual Studio Code", "codium", "VSCodium", "cursor", "windsurf"),
    *("zed", "zed-editor", "sublime_text", "emacs", "gvim", "MacVim", "kate", "gedit", "Xcode"),
    *("idea", "pycharm", "webstorm", "goland", "clion", "rustrover", "rubymine", "phpstorm", "rider"),
)
_BROWSERS = (
    *("chrome", "Google Chrome", "chromium", "chromium-browser", "msedge", "Microsoft Edge", "brave"),
    *("Brave Browser", "vivaldi-bin", "opera", "firefox", "firefox-bin", "firefox-esr", "Safari"),
)
SHARED = (*_SERVERS, *_DAEMONS, *_CLIPBOARDS, *(name + DESKTOP for name in (*_EDITORS, *_BROWSERS)))
# These start programs for other work too, and leave nothing in them that says who did.
_LAUNCHERS = ("zellij", "herdr", _CODEX_DAEMON, *_EDITORS, *_BROWSERS)

_NOT_DESKTOP = {
    *("headless", "enable-automation", "remote-debugging-pipe", "test-type", "marionette", "juggler-pipe"),
    *("extensionTestsPath", "batch", "script", "nw"),
    # A browser's helpers bear its name but not its flags, so they are spared only through their parent.
    *("type", "contentproc"),
}
_NAME_LIMIT = 15  # bytes of a name that Linux keeps


def without_spared(
    selected: list[Process],
    names: Iterable[str],
    slot: str | None = None,
    command: Process | None = None,
    *,
    patient: bool = True,
) -> list[Process]:
    """`selected` less the processes of those names and what they started. `command` is never spared.

    With a slot, shared services are spared too. If `patient`, a daemon that has only just started is given
    a moment to become one.

    Only a selected process spares its descendants: the tmux above a user's every command spares nothing.
    """
    wanted = {name.lower() for name in names}
    if not (wanted or slot) or not selected:
        return list(selected)
    always = _with_truncations(name for name in wanted if not name.endswith(DESKTOP))
    desktop = _with_truncations(name.removesuffix(DESKTOP) for name in wanted if name.endswith(DESKTOP))
    others = [process for process in selected if process != command]
    roots = [process for process in others if _is_named(process, always, desktop)]
    if slot:
        unnamed = [process for process in selected if process not in roots]
        roots += services.among(unnamed, slot, command, patient=patient)
    if not roots:
        return list(selected)
    # The whole table, since the line from a server to a selected process may pass through unselected ones.
    everyone = table.snapshot()
    family = with_descendants(roots, everyone)
    orphans = [process for process in others if _was_started_inside(process, family)]
    if slot:
        orphans += _launched_elsewhere(selected, roots, slot, command)
    spared = set(with_descendants([*family, *orphans], everyone)) - {command}
    return [process for process in selected if process not in spared]


def _launched_elsewhere(
    selected: list[Process], roots: list[Process], slot: str, command: Process | None
) -> list[Process]:
    """The orphans that may be another window's or terminal's: newer than a launcher, and not in the slot."""
    launchers = _with_truncations(name.lower() for name in _LAUNCHERS)
    starts = [root.start for root in roots if _is_named(root, launchers, set())]
    if not starts:
        return []
    since, parents = min(starts), {process.pid for process in selected}
    orphans = (each for each in selected if each.parent not in parents and each != command)
    return [
        each
        for each in orphans
        if each.start >= since and not files.within(table.directory(each.pid) or "", slot)
    ]


def _was_started_inside(process: Process, servers: list[Process]) -> bool:
    """An orphan is no longer below its tmux, screen or agent, but its environment still names that."""
    tmux = table.variable(process.pid, "TMUX") or ""  # socket,pid,session
    screen = table.variable(process.pid, "STY") or ""  # pid.terminal.host
    agents = (table.variable(process.pid, name) for name in ("CLAUDE_PID", "TREEWARD_AGENT_PID"))
    named = (*tmux.split(",")[-2:-1], screen.partition(".")[0], *agents)
    return any(str(server.pid) in named and server.start <= process.start for server in servers)


def _with_truncations(names: Iterable[str]) -> set[str]:
    return {form for name in names for form in (name, os.fsdecode(os.fsencode(name)[:_NAME_LIMIT]))}


def _is_named(process: Process, always: set[str], desktop: set[str]) -> bool:
    arguments = table.arguments(process.pid)
    program = arguments[0] if arguments else ""
    bundle, is_app, _ = program.partition(".app/Contents/MacOS/")
    spellings = [process.name, process.name.partition(":")[0], os.path.basename(bundle) if is_app else ""]
    if " " not in program:  # else it may be a title that the program wrote, ending in any path
        spellings.append(os.path.basename(program))
    spellings.append(_daemon_name(process, arguments))
    known_as = {spelling.lower() for spelling in spellings if spelling}
    if known_as & always:
        return True
    # Chrome rewrites its arguments as one string.
    flags = (word.lstrip("-").partition("=")[0] for word in " ".join(arguments).split() if word[0] == "-")
    return bool(known_as & desktop) and _NOT_DESKTOP.isdisjoint(flags)


def _daemon_name(process: Process, arguments: list[str]) -> str:
    name = process.name
    # It opens a slot's files while it compiles them, so its conduct alone would not always spare it.
    if name == "sccache" and table.variable(process.pid, "SCCACHE_START_SERVER") == "1":
        return _SCCACHE_SERVER
    if name == "codex" and not _CODEX_DAEMON_WORDS.isdisjoint(arguments):
        return _CODEX_DAEMON
    # Claude Code's installer names the program's file for its version.
    if arguments[1:3] == ["daemon", "run"] and "claude" in arguments[0]:
        return _CLAUDE_DAEMON
    return _SSH_MASTER if name == "ssh" and " ".join(arguments).strip().endswith(" [mux]") else ""
