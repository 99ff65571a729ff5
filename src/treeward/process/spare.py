"""Which processes the reaper and the pool spare: those that a person shares with other work.

A process is spared by its name (the tables below, and `--spare`), or because it behaves like a shared
daemon (`_services`). What it started is spared with it.
"""

import os
import time
from collections.abc import Iterable

from treeward import files
from treeward.errors import ProcessUnknown
from treeward.process import table
from treeward.process.entry import Process

# A name with this ending spares the program only as a person uses it, and not as a test drives it.
DESKTOP = " (desktop)"
# The first terminal that needs one of these daemons starts it, and it then serves all terminals. Each has the
# same process name as its clients, so `_daemon_name` tells them apart.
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
# These also start programs for other windows, and nothing in those programs says which window asked.
_LAUNCHERS = ("zellij", "herdr", _CODEX_DAEMON, *_EDITORS, *_BROWSERS)

_NOT_DESKTOP = {
    *("headless", "enable-automation", "remote-debugging-pipe", "test-type", "marionette", "juggler-pipe"),
    *("extensionTestsPath", "batch", "script", "nw"),
    # A browser's helpers bear its name but not its flags, so they are spared only through their parent.
    *("type", "contentproc"),
}
STARTUP = 1.0  # seconds that a new daemon has to leave the slot and start listening
_NAME_LIMIT = 15  # bytes of a name that Linux keeps


def without_spared(
    selected: list[Process],
    names: Iterable[str],
    slot: str | None = None,
    command: Process | None = None,
    *,
    patient: bool = True,
) -> list[Process]:
    """`selected` without the processes of those names and what they started. `command` is never spared.

    With a slot, shared services are spared too. If `patient`, a daemon that has only just started is given
    a moment to become one.

    Only a selected process spares its descendants. Otherwise, running inside tmux would spare everything.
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
        roots += _services(unnamed, slot, command, patient=patient)
    if not roots:
        return list(selected)
    # Search the whole table, because unselected processes may stand between a server and a selected one.
    everyone = table.snapshot()
    family = table.with_descendants(roots, everyone)
    orphans = [process for process in others if _was_started_inside(process, family)]
    if slot:
        orphans += _launched_elsewhere(selected, roots, slot, command)
    spared = set(table.with_descendants([*family, *orphans], everyone)) - {command}
    return [process for process in selected if process not in spared]


def _launched_elsewhere(
    selected: list[Process], roots: list[Process], slot: str, command: Process | None
) -> list[Process]:
    """Orphans that started after a launcher and work outside the slot. They may be another window's."""
    launchers = _with_truncations(name.lower() for name in _LAUNCHERS)
    running = [root for root in roots if _is_named(root, launchers, set())]
    parents = {process.pid for process in selected}
    orphans = (each for each in selected if each.parent not in parents and each != command)
    return [
        each
        for each in orphans
        if any(table.may_be_later(each, launcher) for launcher in running)
        and not files.within(table.directory(each.pid) or "", slot)
    ]


def _was_started_inside(process: Process, servers: list[Process]) -> bool:
    """An orphan is no longer below its tmux, screen or agent, but its environment still names that."""
    tmux = table.variable(process.pid, "TMUX") or ""  # socket,pid,session
    screen = table.variable(process.pid, "STY") or ""  # pid.terminal.host
    agents = (table.variable(process.pid, name) for name in ("CLAUDE_PID", "TREEWARD_AGENT_PID"))
    named = (*tmux.split(",")[-2:-1], screen.partition(".")[0], *agents)
    return any(str(server.pid) in named and table.may_be_later(process, server) for server in servers)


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
    # sccache opens a slot's files while it compiles them, so `_services` would not always spare it.
    if name == "sccache" and table.variable(process.pid, "SCCACHE_START_SERVER") == "1":
        return _SCCACHE_SERVER
    if name == "codex" and not _CODEX_DAEMON_WORDS.isdisjoint(arguments):
        return _CODEX_DAEMON
    # Claude Code's installer names the program's file for its version.
    if arguments[1:3] == ["daemon", "run"] and "claude" in arguments[0]:
        return _CLAUDE_DAEMON
    return _SSH_MASTER if name == "ssh" and " ".join(arguments).strip().endswith(" [mux]") else ""


def _services(selected: list[Process], slot: str, command: Process | None, *, patient: bool) -> list[Process]:
    """Shared daemons: they have their own session, listen, and keep out of the slot and temp directories."""
    detached = _detached(selected, command)
    if patient:
        _await_startup(detached, slot)
    return [process for process in detached if _serves(process, slot)]


def _detached(selected: list[Process], command: Process | None) -> list[Process]:
    inherited = (0, command.pid, command.session) if command else (0,)
    candidates = [each for each in selected if not each.terminal and each.session not in inherited]
    leaders = [each for each in candidates if each.session == each.pid]
    # A daemon that forks twice stays in the session and group of a leader that has gone.
    heirs = [each for each in candidates if each.pid != each.session == each.group and _is_gone(each.session)]
    if heirs:
        # The caller's session may have lost its leader too. We know it by its older, unselected members.
        strangers = set(table.snapshot()).difference(selected)
        heirs = [
            heir
            for heir in heirs
            if not any(
                each.session == heir.session and table.is_surely_earlier(each, heir) for each in strangers
            )
        ]
    return leaders + heirs


def _is_gone(pid: int) -> bool:
    try:
        return table.read(pid) is None
    except ProcessUnknown:
        return False


def _await_startup(detached: list[Process], slot: str) -> None:
    """The command that starts a daemon often exits before the daemon is ready."""
    deadline = time.monotonic() + STARTUP
    for process in detached:
        while table.age(process) < STARTUP and time.monotonic() < deadline:
            if table.read_if_possible(process.pid) != process or _serves(process, slot):
                break
            time.sleep(0.02)


def _serves(process: Process, slot: str) -> bool:
    pid = process.pid
    directory = table.directory(pid)
    if directory is None or any(files.within(directory, place) for place in (slot, *_temporary(pid))):
        return False
    if not (addresses := table.listening(pid)):
        return False
    used = [*addresses, *table.open_files(pid), table.executable(pid) or "", *_named_files(pid, slot)]
    return not any(_leads_into(path, slot) for path in used if os.path.isabs(path))


def _temporary(pid: int) -> set[str]:
    """Where tests put the servers that they start."""
    places = ("/tmp", "/var/tmp", os.environ.get("TMPDIR"), table.variable(pid, "TMPDIR"))
    return {files.real_path(place) for place in places if place and os.path.isabs(place)} - {"/"}


def _leads_into(path: str, slot: str) -> bool:
    # A virtualenv's interpreter is a link out of the slot, so its folder is resolved apart from it.
    return any(files.within(files.real_path(each), slot) for each in (os.path.dirname(path), path))


def _named_files(pid: int, slot: str) -> list[str]:
    """The paths on its command line. An interpreter closes its script, which leaves only these to go by."""
    if not (arguments := table.arguments(pid)):
        return []
    words = [word.partition("=")[2] if word.startswith("-") else word for word in arguments]
    found = [word for word in words if os.path.isabs(word)]
    if "/" not in arguments[0]:
        import shutil  # slow to import, and `return` seldom needs it

        found.append(shutil.which(arguments[0], path=table.variable(pid, "PATH")) or "")
    if "-m" in arguments[:-1]:
        module = arguments[arguments.index("-m") + 1].replace(".", "/")
        words += [f"{module}.py", f"{module}/__main__.py"]
    # The process has changed directory since it started. Only PWD, if a shell set it, says where it began.
    for start in {slot, table.variable(pid, "PWD") or slot}:
        found += filter(os.path.isfile, (os.path.join(start, word) for word in words))
    return found
