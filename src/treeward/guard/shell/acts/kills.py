"""Commands that send signals. Each is turned into pids, and pickers that print the pids it would choose."""

import glob
import os

from treeward.guard.shell import acts
from treeward.guard.shell.classification import READS
from treeward.guard.shell.effects import values
from treeward.guard.shell.effects.rules import Arguments, Rule
from treeward.guard.shell.effects.state import Findings, Picker, Shell
from treeward.guard.shell.table import system

HARMLESS_SIGNALS = ("0", "CONT", "WINCH", "INFO")
PGREP = Rule(
    valued="-g -G -P -s -t -u -U -F -d --pgroup --parent --session --terminal --euid --uid --pidfile"
)
KILLALL = Rule(valued="-s -u -o -y -n -t -c --signal --user --older-than --younger-than")
TMUX = Rule(valued="-L -S -f -c -T", posix=True)
# With these, a picker starts from a pid that the command has, and not from a name or a port.
_BY_PID = ("-P", "-g", "-s", "-p", "--parent", "--pgroup", "--session", "--pid", "--ppid")
_PANES = {"kill-server": ["-a"], "kill-session": ["-s"], "kill-window": [], "killw": []}


def note(shell: Shell, name: str, words: list[str]) -> None:
    if "--help" in words or "--version" in words:
        return
    if name == "kill":
        _kill(shell, words)
    elif name == "tmux":
        _tmux(shell, shell.spelled(words))
    else:
        {"pkill": _pkill, "killall": _killall, "fuser": _fuser}.get(name, _by_port)(
            shell, shell.spelled(words)
        )


def _record(
    shell: Shell,
    pickers: list[Picker],
    pids: list[int] | None = None,
    *,
    groups: bool = False,
    panes: bool = False,
) -> None:
    runnable = [each for each in (_runnable(shell, picker) for picker in pickers) if each != []]
    if runnable or pids:
        chosen = {"pickers": runnable, "pids": pids or []}
        hint = _hint(pickers)
        shell.act(acts.KILL, chosen | {"groups": groups, "panes": panes, "hint": hint, "root": shell.as_root})


def _runnable(shell: Shell, picker: Picker) -> list[list[str]] | None:
    """The stages, if the guard may run them. None if it may not, and [] if they start from an unknown pid."""
    first, *filters = stages = [list(stage) for stage in picker if stage not in (("xargs",), ("cat",))]
    if first[0] == acts.FROM_FILE:
        if not (reading := _on_files(filters[0], first[1])):
            return []
        first, *filters = stages = [reading, *filters[1:]]
    computed = [at for at, word in enumerate(first) if not values.is_literal(word)]
    if computed and first[0] in ("pgrep", "ps"):
        after = (values.literal_prefix(first[at]).rstrip("=") or first[at - 1] for at in computed)
        if all(option in _BY_PID or (first[0] == "ps" and option.endswith("=")) for option in after):
            return []
    if computed or any(
        stage[0] not in acts.FILTERS or not all(map(values.is_literal, stage)) for stage in filters
    ):
        return None
    outer, shell.findings = shell.findings, Findings()
    for stage in filters if first[0] == "tmux" else stages:
        shell.run_command(stage)
    found, shell.findings = shell.findings, outer
    return stages if found.effect == READS else None


def _on_files(stage: list[str], directory: str) -> list[str]:
    """The stage with its files by their whole paths. [] unless it names a regular file that is there now."""
    if not all(map(values.is_literal, stage)):
        return []
    found = []
    for word in stage[1:]:
        path = os.path.join(directory, word)
        matches = [path] if os.path.exists(path) else glob.glob(os.path.join(glob.escape(directory), word))
        # Reading a pipe would take what is meant for the command.
        found.append([each for each in matches if os.path.isabs(each) and os.path.isfile(each)])
        if any(not os.path.isfile(each) and not os.path.isdir(each) for each in matches):
            return []
    words = (each for word, paths in zip(stage[1:], found, strict=True) for each in paths or [word])
    return [stage[0], *words] if any(found) else []


def _hint(pickers: list[Picker]) -> list[str]:
    """The arguments with which `treeward kill` would choose in the same way, or []."""
    for name, *words in (stage for picker in pickers if picker[0][0] != acts.FROM_FILE for stage in picker):
        words = list(filter(values.is_literal, words))
        if name in ("lsof", "fuser"):
            ports = (word.rpartition(":")[2].partition("/")[0] for word in words)
            if port := next(filter(str.isdecimal, ports), ""):
                return ["--port", port]
        elif name in ("pgrep", "pidof", "grep") and (operands := Arguments(PGREP, words).operands):
            plain = "".join(character for character in operands[0] if character not in "[]\\^$")
            if plain.lstrip(":").isdecimal():
                return ["--port", plain.lstrip(":")]
            return [plain] if not set(plain) & set("*+?|(){}") else []
    return []


def _without_signal(words: list[str], options: tuple[str, ...]) -> list[str] | None:
    """None if the signal ends nothing."""
    for at, word in enumerate(words):
        name, equals, value = word.partition("=")
        if word == "--":
            break
        if name in options:
            signal, rest = (
                (value, words[at + 1 :]) if equals else ("".join(words[at + 1 : at + 2]), words[at + 2 :])
            )
        elif word[:1] == "-" and (word[1:].isdecimal() or _is_signal(word[1:])):
            signal, rest = word[1:], words[at + 1 :]
        else:
            continue
        return None if signal.upper().removeprefix("SIG") in HARMLESS_SIGNALS else words[:at] + rest
    return words


def _is_signal(word: str) -> bool:
    import signal

    return "SIG" + word.upper().removeprefix("SIG") in (*signal.Signals.__members__, "SIGINFO")


def _kill(shell: Shell, words: list[str]) -> None:
    picks = shell.picks or shell.upstream
    words = shell.spelled(words)
    # Only the first option is a signal. After it, -123 is a group.
    count = 2 if words[:1] in (["-s"], ["-n"], ["--signal"]) else 1
    first = _without_signal(words[:count], ("-s", "-n", "--signal"))
    if first is None or first[:1] in (["-l"], ["-L"]):
        return
    operands = [word for word in (*first, *words[count:]) if word != "--"]
    given = [word for word in operands if values.is_literal(word)]
    computed = [word for word in operands if not values.is_literal(word)]
    if computed and not picks and shell.input:  # as in `echo 123 | xargs kill`
        given += shell.input.split()
    pids = [int(word) for word in given if word.removeprefix("-").isdecimal() and len(word) < 11]
    groups = any(word.startswith("-") for word in computed)
    _record(shell, list(picks) if computed else [], [pid for pid in pids if pid], groups=groups)


def _pkill(shell: Shell, words: list[str]) -> None:
    rest = _without_signal(words, ("--signal",))
    if rest is None:
        return
    if paths := Arguments(PGREP, rest).values("-F", "--pidfile"):
        _record(shell, list(shell.from_file(["cat", *paths])))
        return
    picker = ("pgrep", *filter(None, map(_for_pgrep, rest)))
    _record(shell, [(picker,), *(shell.picks or shell.upstream)])


def _for_pgrep(word: str) -> str:
    """Without the options that pgrep lacks, or with which it would print something other than pids."""
    if word[:1] == "-" and set(word[1:]) <= set("fxinoveclI"):
        return "".join(letter for letter in word if letter not in "eclI").removesuffix("-")
    return "" if word in ("--echo", "--count") else word


def _killall(shell: Shell, words: list[str]) -> None:
    rest = _without_signal(words, ("-s", "--signal"))
    if rest is None or (arguments := Arguments(KILLALL, rest)).values("-l", "--list"):
        return
    options = ["-i"] if arguments.values("-I", "--ignore-case") else []
    options += [word for user in arguments.values("-u", "--user") for word in ("-u", user)]
    patterns = [*arguments.operands, *arguments.values("-c")]
    if not arguments.values("-r", "-m", "--regexp"):
        options.append("-x")
        # Linux keeps 15 bytes of a name.
        names = (name for whole in map(os.path.basename, patterns) for name in (whole, whole[:15]))
        patterns = ["".join("\\" * (each in ".[]()*+?{}|^$\\") + each for each in name) for name in names]
    pickers = [(("pgrep", *options, pattern),) for pattern in dict.fromkeys(patterns)]
    everything = [(("pgrep", *options, ".*"),)] if "-u" in options else []
    _record(shell, [*(pickers or everything)], groups=bool(arguments.values("-g", "--process-group")))


def _fuser(shell: Shell, words: list[str]) -> None:
    rest = _without_signal(words, ())
    if rest is None or not (arguments := Arguments(system.FUSER, rest)).given(system.FUSER.writes):
        return
    kept = [word for option in arguments.given(("-n", "--namespace")) for word in option]
    kept += [option for option, _ in arguments.given(("-m", "-c", "--mount", "-4", "-6"))]
    _record(shell, [(("fuser", *kept, *arguments.operands),)])


def _by_port(shell: Shell, words: list[str]) -> None:
    """npm's kill-port takes ports. Its fkill takes `:port`, pids and names."""
    operands = [part for word in words if not word.startswith("-") for part in word.split(",")]
    ports = [word.removeprefix(":") for word in operands if word.removeprefix(":").isdecimal()]
    names = [word for word in operands if word.removeprefix(":") not in (*ports, "tcp", "udp")]
    listeners = [("lsof", "-t", f"-iTCP:{port}", "-sTCP:LISTEN") for port in ports]
    _record(shell, [(picker,) for picker in (*listeners, *(("pgrep", "-x", name) for name in names))])


def _tmux(shell: Shell, words: list[str]) -> None:
    arguments = Arguments(TMUX, words)
    verb, *rest = arguments.operands or [""]
    if verb not in _PANES:
        return
    given = Arguments(Rule(valued="-t"), rest[: rest.index(";")] if ";" in rest else rest)
    server = [word for option in arguments.given(("-L", "-S")) for word in option]
    target = [word for option in given.given(("-t",)) for word in option]
    if not all(map(values.is_literal, server + target)) or "TMUX_TMPDIR" in shell.variables:
        return  # as with a pid in a variable, the command has most likely made it
    scope = ["-a"] if given.values("-a") else [*_PANES[verb], *target]
    for form, panes in (
        ("#{?session_attached,#{pane_pid},}", False),
        ("#{?session_attached,,#{pane_pid}}", True),
    ):
        _record(shell, [(("tmux", *server, "list-panes", *scope, "-F", form),)], panes=panes)
