"""Judges one simple command, looking through wrappers such as `env` and `xargs`."""

import os

from treeward.guard.shell import acts, table
from treeward.guard.shell.classification import READS, UNKNOWN, WRITES
from treeward.guard.shell.effects import builtins, treeward_calls, utilities, values
from treeward.guard.shell.effects.apply import apply, asks_about_itself, check_options, enter, write
from treeward.guard.shell.effects.rules import Arguments
from treeward.guard.shell.effects.state import Findings, Shell
from treeward.guard.shell.effects.values import MANY, NAME, TEXT, WORDS
from treeward.guard.shell.table import system


def judge(shell: Shell, argv: list[str]) -> None:
    if not argv:
        return
    program, *words = argv
    directory, slash, name = program.rpartition("/")
    shell.budget.spend(len(argv) // 8)
    if name in treeward_calls.NAMES:
        _treeward(shell, words, treeward_calls.is_ours(program))
    elif not values.is_literal(name) or WORDS in program:
        shell.runs(UNKNOWN, "the program's name is computed")
        # As in `$(which treeward) guard implement`.
        treeward_calls.search(
            shell, ["treeward", *words] if words[:1] in (["guard"], ["hook"], ["setup"]) else words
        )
    elif not slash and name in builtins.HANDLERS:
        builtins.HANDLERS[name](shell, name, words)
    else:
        with shell.budget:
            _program(shell, program, words)
        if slash and directory not in table.SYSTEM_DIRECTORIES:
            shell.runs(UNKNOWN, "a program outside the system's directories may be anything")


def _program(shell: Shell, program: str, words: list[str]) -> None:
    name = program.rpartition("/")[2]
    if name in system.WRAPPERS:
        _wrapper(shell, name, words)
    elif name in HANDLERS:
        if not asks_about_itself(words):
            HANDLERS[name](shell, name, words)
    elif name in system.PROGRAMS:
        apply(shell, name, system.PROGRAMS[name], words)
    else:
        _tool(shell, program, words)
    if (language := system.INTERPRETERS.get(name.rstrip("0123456789."))) and _may_show_code(shell, words):
        from treeward.guard.shell.effects import inline

        inline.note(shell, language, words)
    if name in acts.KILLERS:
        from treeward.guard.shell.acts import kills

        kills.note(shell, name, words)
    elif name == "jj" or name in acts.INSTALLERS:
        from treeward.guard.shell.acts import tools

        tools.note(shell, name, words)
    if name in system.LAUNCHERS:
        treeward_calls.search(shell, words)


def _may_show_code(shell: Shell, words: list[str]) -> bool:
    """Spares most calls of an interpreter the time that it takes to load `inline`."""
    first = words[0] if words else ""
    return bool(shell.input or shell.written or first == "eval" or (first.startswith("-") and first != "-m"))


def _tool(shell: Shell, program: str, words: list[str]) -> None:
    from treeward.guard.shell.table import tools

    name, suspects = program.rpartition("/")[2], shell.suspects
    stem = name.rstrip("0123456789.")
    name = stem if stem in ("python", "pip") else name
    if name == "python" and (module := _python_module(words)):
        _python(shell, *module)
    elif name == "python" and words and os.path.basename(words[0]) in treeward_calls.NAMES:
        _treeward(shell, words[1:], ours=False)
    elif name in tools.PROGRAMS:
        apply(shell, name, tools.PROGRAMS[name], words)
    else:
        shell.runs(UNKNOWN, f"{name} is not a known reader")
    if argv := _run_by(name, words):
        with shell.subshell():
            judge(shell, argv)
    elif shell.suspects > suspects and any(
        "/" in each or each == ".." for each in (program, *words, *shell.variables.values())
    ):
        from treeward.guard.shell.effects import destinations

        tool, rest = (name == "python" and _python_module(words)) or (name, words)
        destinations.note(shell, program, tool, rest)


def _run_by(name: str, words: list[str]) -> list[str]:
    """The project's tool that a program such as npx runs, with its arguments, if that is plain to see."""
    from treeward.guard.shell.table.tools import TOOL_RUNNERS

    lead = TOOL_RUNNERS.get(name)
    if lead is None or words[: len(lead)] != lead:
        return []
    argv = words[len(lead) + (words[len(lead) : len(lead) + 1] in (["-y"], ["--yes"], ["--"])) :]
    if argv[:1] and argv[0].startswith("-"):
        starts = (at for at, word in enumerate(argv) if word in ("python", "python3", "node"))
        return argv[next(starts, len(argv)) :]
    return argv


def _python_module(words: list[str]) -> tuple[str, list[str]] | None:
    """The module of `python -m`, and its arguments."""
    at = 0
    while at < len(words) and words[at].startswith("-") and not words[at].startswith(("-c", "--")):
        flags, mark, attached = words[at].partition("m")
        if mark and not flags.strip("-BEIPsSuOqb"):
            module, *rest = [attached, *words[at + 1 :]] if attached else words[at + 1 :] or [""]
            return module, rest
        at += 2 if words[at] in ("-W", "-X") else 1
    return None


def _python(shell: Shell, module: str, words: list[str]) -> None:
    from treeward.guard.shell.table.tools import PYTHON_MODULES

    package = module.partition(".")[0]
    if package == "treeward":
        _treeward(shell, words, ours=False)  # Python looks in the working directory first
    elif module in PYTHON_MODULES:
        apply(shell, module, PYTHON_MODULES[module], words)
        if shell.may_hold(package + ".py") or os.path.isdir(shell.absolute(package) or ""):
            shell.runs(UNKNOWN, f"the working directory may have a {package} module of its own")
    else:
        shell.runs(UNKNOWN, f"python -m {module} is not a known reader")


def _treeward(shell: Shell, words: list[str], ours: bool) -> None:
    from treeward.guard.shell.acts import treeward

    treeward_calls.record(shell, words)
    command, inner = treeward.split(words)
    if command == "readonly" and ours:
        outer, shell.findings = shell.findings, Findings()
        with shell.budget, shell.subshell():
            judge(shell, inner)
        found, shell.findings = shell.findings, outer
        if found.effect == WRITES:
            outer.note(WRITES, found.culprit, found.reason)
            outer.targets.update(found.targets)
        return
    if not ours:
        shell.runs(UNKNOWN, "this may not be the treeward that is installed")
    elif words[:1] == ["kill"] and not treeward.observes(words):
        shell.runs(WRITES, "it ends processes")
    elif not treeward.observes(words):
        # treeward's commands take their own locks, so their directory does not matter.
        shell.doubt("this treeward command does more than observe")
    if command and not inner:
        treeward_calls.search(shell, words)
    outer, shell.findings = shell.findings, Findings()
    with shell.budget, shell.subshell():
        if command in ("run", "exec"):
            shell.change_directory(TEXT)
        judge(shell, inner)
    found, shell.findings = shell.findings, outer
    if not treeward.observes(words) and not (command == "exec" and inner and found.effect == READS):
        treeward.note(shell, words)
    outer.note(found.effect, found.culprit, found.reason)
    outer.adopt(found)


def _wrapper(shell: Shell, name: str, words: list[str]) -> None:
    rule = system.WRAPPERS[name]
    arguments = Arguments(rule, words, posix=True)
    if asks_about_itself(words) or arguments.asks_to_read():
        return
    argv = arguments.operands[rule.limit :]
    if name in system.SHELL_WRAPPERS:
        judge(shell, argv)
    else:
        with shell.subshell():
            enter(shell, arguments)
            if name == "env":
                argv = _environment(shell, argv)
            elif name == "xargs":
                argv = _with_input(shell, arguments)
            was_root, shell.as_root = shell.as_root, shell.as_root or name in ("sudo", "doas")
            judge(shell, argv)
            shell.as_root = was_root
    if rule.effect != READS:
        shell.runs(rule.effect, f"{name} {'writes' if rule.effect == WRITES else 'is not a known reader'}")
    check_options(shell, name, arguments)
    if any(MANY in word and NAME in word for word in words[: len(words) - len(argv)]):
        shell.doubt("the program's name is computed")
    # The command may start elsewhere than it seemed to.
    if arguments.unknown_options() or rule.effect != READS:
        treeward_calls.search(shell, words)


def _environment(shell: Shell, argv: list[str]) -> list[str]:
    for at, word in enumerate(argv):
        name, equals, value = word.partition("=")
        if not equals or WORDS in word or not values.is_literal(name):
            return argv[at:]
        shell.assign(name, value, exported=True)
    return []


def _with_input(shell: Shell, arguments: Arguments) -> list[str]:
    """The command that xargs runs."""
    argv = arguments.operands or ["echo"]
    names = shell.reads_names and not arguments.values("-a", "-d", "--arg-file", "--delimiter")
    one, several = (NAME, NAME + MANY) if names else (TEXT, WORDS)
    for option, mark in arguments.given(("-I", "-i", "-J")):
        if not values.is_literal(mark):
            return [TEXT]
        argv = [word.replace(mark or "{}", WORDS if option == "-J" else one) for word in argv]
    appends = not arguments.values("-I", "-i") or arguments.values("-n", "-L", "--max-args")
    return [*argv, several] if appends else argv


def _shell(shell: Shell, name: str, words: list[str]) -> None:
    arguments = Arguments(system.SHELL, words)
    inline = bool(arguments.values("-c", "--command"))
    payload = arguments.operands[0] if inline and arguments.operands else None
    from_input = not inline and (not arguments.operands or bool(arguments.values("-s")))
    only_parses = bool(arguments.values("-n")) and not any(word.startswith("+") for word in words)
    if from_input:
        payload = shell.input
    elif not inline:
        payload = shell.written.get(shell.absolute(arguments.operands[0]) or "") or None
    if payload is not None and not only_parses:
        with shell.subshell():
            for variable in list(shell.variables):  # we cannot tell which variables the child inherits
                shell.remember(variable, TEXT)
            shell.budget.spend(len(shell.variables))
            shell.run_script(payload, portable=name in ("sh", "dash"))
    if not (inline or only_parses) or name in ("fish", "ksh") or (payload or "").startswith("+"):
        shell.runs(UNKNOWN, f"{name} runs a script")
    if set(arguments.values("-o")) - set(system.SHELL_OPTIONS):
        shell.doubt("this option changes how the shell reads commands")
    check_options(shell, name, arguments)
    if arguments.unknown_options():
        treeward_calls.search(shell, arguments.operands[1:])


def _rtk(shell: Shell, name: str, words: list[str]) -> None:
    arguments = Arguments(system.RTK, words)
    verb, *rest = arguments.operands or [""]
    with shell.subshell():
        if verb in system.RTK_RUNNERS:
            shell.run_script(" ".join(rest))
        elif verb == "gain":
            apply(shell, "rtk gain", system.RTK_GAIN, rest)
        elif verb in builtins.HANDLERS and verb not in system.RTK_READERS:
            shell.runs(UNKNOWN, f"{name} {verb} is not a known reader")
        elif verb and verb not in system.RTK_READERS:
            judge(shell, rest if verb == "proxy" else arguments.operands)
    check_options(shell, name, arguments)


def _find(shell: Shell, name: str, words: list[str]) -> None:
    words = words[1:] if words[:1] in (["-L"], ["-H"], ["-P"], ["-E"]) else words
    count = next((at for at, word in enumerate(words) if word[:1] in ("-", "(", "!")), len(words))
    roots, waiting = words[:count] or ["."], words[count:][::-1]
    hidden = any(map(values.hides_option, roots)) or any(WORDS in word for word in words)
    while waiting:
        word = waiting.pop()
        if word in system.FIND_VALUED and waiting:
            waiting.pop()
        elif word in system.FIND_OUTPUTS and waiting:
            shell.output(waiting.pop(), f"find {word} writes a file")
        elif word in ("-delete", "-rm"):
            write(shell, "find -delete writes", roots)
        elif word in system.FIND_RUNS:
            argv: list[str] = []
            while waiting and (part := waiting.pop()) != ";" and not (part == "+" and argv[-1:] == ["{}"]):
                argv.append(part)
            _find_runs(shell, word, argv, roots)
            # A computed word could be the `;` that ends the command early.
            actions = ("-delete", *system.FIND_OUTPUTS, *system.FIND_RUNS)
            hidden = hidden or (any(part in actions for part in argv) and TEXT in "".join(argv))
        elif values.hides_option(word) or (word.startswith("-") and not values.is_number(word[1:2])):
            hidden = hidden or not values.is_literal(word)
    if hidden:
        shell.runs(UNKNOWN, "a computed argument could be an action that makes find write")


def _find_runs(shell: Shell, action: str, argv: list[str], roots: list[str]) -> None:
    for root in roots:
        with shell.subshell():
            if action.endswith("dir"):
                shell.change_directory(root)
            found = f"{'.' if action.endswith('dir') else root}/{NAME}{MANY}"
            judge(shell, [part.replace("{}", found) for part in argv])


def _fd(shell: Shell, name: str, words: list[str]) -> None:
    at = next((at for at, word in enumerate(words) if word in system.FD_RUNS), len(words))
    end = words.index(";", at) if ";" in words[at:] else len(words)
    apply(shell, name, system.FD, words[:at] + words[end + 1 :])
    if argv := words[at + 1 : end]:
        path = f"./{NAME}{MANY}"
        found = [path if word == "{}" else WORDS if "{" in word else word for word in argv]
        with shell.subshell():
            judge(shell, [*found, path])  # fd adds the path if it sees no placeholder
        if any(map(values.hides_option, argv)) or not set(argv).isdisjoint(system.FD_RUNS):
            shell.runs(UNKNOWN, f"{name} may run a further command")


HANDLERS = {
    **utilities.HANDLERS,
    **dict.fromkeys(system.SHELLS, _shell),
    **dict.fromkeys(("find", "gfind"), _find),
    **dict.fromkeys(("fd", "fdfind"), _fd),
    "rtk": _rtk,
}
