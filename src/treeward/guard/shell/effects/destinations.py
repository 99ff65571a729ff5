"""Where a tool that is no reader is told to write. A path that it is only given may be one that it reads."""

from itertools import pairwise

from treeward.guard.shell.effects.state import Shell
from treeward.guard.shell.table import destinations as table


def note(shell: Shell, program: str, name: str, words: list[str]) -> None:
    pairs = [(word, "") for word in words if word.startswith("-")]
    pairs += [(option, value) for option, equals, value in (word.partition("=") for word in words) if equals]
    pairs += [(one, then) for one, then in pairwise(words) if one.startswith("-") and "=" not in one]
    options = [(_plain(option), value) for option, value in pairs if option.startswith("-")]
    flags = {option for option, value in options if value != "false"}
    verbs = [word for word in words if not word.startswith(("-", "+"))][:3]
    outputs = table.OUTPUTS | table.OWN_OUTPUTS.get(name, frozenset())
    paths = [value for option, value in options if option in outputs]
    if flags.isdisjoint(table.ONLY_LOOKS):
        projects = table.PROJECTS | table.OWN_PROJECTS.get(name, frozenset())
        paths += (value for option, value in options if option in projects)
        paths += (shell.variables.get(variable, "") for variable in table.VARIABLES.get(name, ()))
        if flags & table.REWRITES or name in table.REWRITERS or _rewrites(name, verbs):
            read = {value for option, value in options if option.endswith(table.INPUTS)}
            paths += (word for word in _without_script(name, words) if word not in read)
        if name.startswith(("pip", "python", "uv")) and not {"install", "uninstall"}.isdisjoint(verbs):
            paths += _virtualenvs(shell, program, name, options)
    if name in ("source", ".") and words[:1] and words[0].endswith("/bin/activate"):
        shell.variables["VIRTUAL_ENV"] = words[0].removesuffix("/bin/activate")
    for path in paths:
        # Any other word is no path, or lies in the working directory.
        if path.startswith("/") or ".." in path.split("/"):
            shell.target(path)


def _virtualenvs(shell: Shell, program: str, name: str, options: list[tuple[str, str]]) -> list[str]:
    """Where an installer puts its packages. An interpreter is a link, so it is its folder that counts."""
    named = [value for option, value in options if name == "uv" and option in ("-p", "python")]
    if "/" in program and name != "uv":
        named.append(program)
    folders = [each.rpartition("/")[0] if "/bin/" in each else each for each in named]
    return folders or [shell.variables.get("VIRTUAL_ENV", "")]


def _plain(option: str) -> str:
    """So that --outDir, --out-dir and -out_dir are one. The case of a single letter counts."""
    return option if len(option) == 2 else option.replace("-", "").replace("_", "").lower()


def _rewrites(name: str, verbs: list[str]) -> bool:
    if name in table.PRINT_BY_DEFAULT:
        return False
    return any(verb in table.REWRITING_VERBS or f"{name} {verb}" in table.REWRITERS for verb in verbs)


def _without_script(name: str, words: list[str]) -> list[str]:
    """An interpreter's first operand is what it runs."""
    script = next((word for word in words if not word.startswith("-")), "")
    return [word for word in words if word != script or name not in table.RUN_A_SCRIPT]
