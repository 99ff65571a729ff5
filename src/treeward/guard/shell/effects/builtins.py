"""Commands that change the shell itself."""

from treeward.guard.shell.classification import UNKNOWN
from treeward.guard.shell.effects import values
from treeward.guard.shell.effects.rules import Arguments, Rule
from treeward.guard.shell.effects.state import Place, Shell
from treeward.guard.shell.effects.values import TEXT
from treeward.guard.shell.syntax.cursor import is_name
from treeward.guard.shell.table import system

DECLARATIONS = ("export", "local", "declare", "typeset", "readonly")
CD = Rule(only="-L -P -q")
READ = Rule(valued="-a -d -n -N -p -t -u", only="-r -s", posix=True)
MAPFILE = Rule(valued="-d -n -s -u", only="-t", posix=True)
DECLARE = Rule(only="-r -x -p -a -g", posix=True)


def cd(shell: Shell, name: str, words: list[str]) -> None:
    arguments = Arguments(CD, words)
    operands = arguments.operands or [shell.value("HOME") if name == "cd" else TEXT]
    if name == "pushd":
        shell.pushed = (*shell.pushed[-100:], shell.place)
    if operands == ["-"]:
        shell.place, shell.previous = shell.previous, shell.place
    elif len(operands) > 1 or arguments.unknown_options() or operands[0].startswith("+"):
        shell.change_directory(TEXT)
    else:
        shell.change_directory(operands[0], logical=not arguments.values("-P"))


def popd(shell: Shell, name: str, words: list[str]) -> None:
    shell.previous = shell.place
    shell.place = shell.pushed[-1] if shell.pushed and not words else Place(None)
    shell.pushed = shell.pushed[:-1]


def declare(shell: Shell, name: str, words: list[str]) -> None:
    arguments = _arguments(shell, name, DECLARE, words)
    exported = name == "export" or bool(arguments.values("-x"))
    for word in () if arguments.values("-p") and name != "export" else arguments.operands:
        variable, equals, value = word.partition("=")
        if value.startswith("(") or (arguments.values("-a") and not values.is_literal(value)):
            shell.doubt(f"{name} evaluates this value again")
        _assign(shell, variable, value if equals else TEXT, exported)
        if name == "readonly" or arguments.values("-r"):
            shell.frozen.add(variable)


def read(shell: Shell, name: str, words: list[str]) -> None:
    arguments = _arguments(shell, name, READ if name == "read" else MAPFILE, words)
    whole_lines = (
        name == "read" and len(arguments.operands) == 1 and {*arguments.options} <= {("-r", ""), ("-d", "")}
    )
    for at, variable in enumerate(arguments.operands + arguments.values("-a") or ["REPLY", "MAPFILE"], 1):
        _assign(shell, variable, values.NAME if whole_lines and shell.reads_names else TEXT)
        column = [("awk", f"{{print ${at}}}")] if len(arguments.operands) > 1 else []
        shell.picked[variable] = {(*picker, *column): None for picker in shell.upstream}


def unset(shell: Shell, name: str, words: list[str]) -> None:
    for variable in _arguments(shell, name, Rule(only="-v"), words).operands:
        _assign(shell, variable, "")
        if variable + "()" in shell.variables:
            shell.remember(variable + "()", TEXT)


def printf(shell: Shell, name: str, words: list[str]) -> None:
    first = words[0] if words else ""
    if first.startswith("-v"):
        _assign(shell, first[2:] or "".join(words[1:2]), TEXT)
    elif "%n" in first or (words[1:] and not values.literal_prefix(first) and values.hides_option(first)):
        shell.doubt("this printf may set a variable")
    elif any(spec.lstrip("0123456789.-+ #")[:1] not in ("s", "b", "") for spec in first.split("%")[1:]):
        plain(shell, name, words[1:])  # zsh evaluates the argument of a numeric format


def plain(shell: Shell, name: str, words: list[str]) -> None:
    """These may evaluate an argument as a variable's name or as arithmetic, subscripts included."""
    if any(map(values.has_subscript_code, words)):
        shell.doubt(f"{name} may run the command in this subscript")


def set_options(shell: Shell, name: str, words: list[str]) -> None:
    arguments = Arguments(system.SET, ["-" + word[1:] if word[:1] == "+" else word for word in words])
    named = set(arguments.values("-o")) - {"", *system.SHELL_OPTIONS}
    if named or arguments.unknown_options() or arguments.hidden:
        shell.doubt("this option changes how the shell reads commands")


def evaluate(shell: Shell, name: str, words: list[str]) -> None:
    shell.run_script(" ".join(words[1:] if words[:1] == ["--"] else words))


def trap(shell: Shell, name: str, words: list[str]) -> None:
    if len(words) > 1 and words[0] not in ("", "-"):
        with shell.subshell():
            shell.run_script(words[words[0] == "--"])
        shell.doubt("a trap runs at a time that cannot be told")


def alias(shell: Shell, name: str, words: list[str]) -> None:
    if any("=" in word or not values.is_literal(word) for word in words):
        shell.doubt("an alias changes what later commands mean")


def listing(shell: Shell, name: str, words: list[str]) -> None:
    """These only report, unless an option or an operand asks for more."""
    if any(word not in system.REPORTING_BUILTINS[name] and not values.is_number(word) for word in words):
        shell.runs(UNKNOWN, f"this form of {name} is not a known reader")


def _arguments(shell: Shell, name: str, rule: Rule, words: list[str]) -> Arguments:
    arguments = Arguments(rule, words)
    if unknown := arguments.unknown_options():
        shell.doubt(f"{name} {unknown[0]} is not known to be harmless")
    elif arguments.hidden:
        shell.doubt(f"an argument of {name} is computed")
    return arguments


def _assign(shell: Shell, variable: str, value: str, exported: bool = False) -> None:
    if is_name(variable):
        shell.assign(variable, value, exported)
    else:
        shell.doubt("it sets a variable whose name is computed")


HANDLERS = {
    **dict.fromkeys(DECLARATIONS, declare),
    **dict.fromkeys(("cd", "pushd"), cd),
    **dict.fromkeys(("read", "mapfile", "readarray"), read),
    **dict.fromkeys(("test", "[", "exit", "return", "break", "continue", "shift"), plain),
    **dict.fromkeys(system.REPORTING_BUILTINS, listing),
    **{handler.__name__: handler for handler in (popd, unset, printf, trap, alias)},
    "set": set_options,
    "eval": evaluate,
}
