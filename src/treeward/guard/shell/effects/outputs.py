"""What a substitution is known to print, so that `git diff $(git merge-base A B)` can pass."""

from treeward import files
from treeward.guard.shell.effects import values
from treeward.guard.shell.effects.state import Shell
from treeward.guard.shell.effects.values import MANY, NAME, NUMBER, TEXT, TOKEN


def printed_by(shell: Shell, argv: list[str]) -> str:
    name, *words = argv
    options = [word for word in words if word.startswith("-")]
    operands = [word for word in words if not word.startswith("-")]
    if any(map(values.hides_option, words)) and not (name == "grep" and options == ["-c"]):
        return TEXT
    if argv[:2] == ["git", "rev-parse"] and (path := _git_path(shell, options, operands[1:])):
        return path
    if name == "git" and operands and words[0] == operands[0]:
        return _git(words[0], options, operands[1:])
    if name == "pwd" and not words:
        return shell.value("PWD")
    if name in ("realpath", "dirname", "which") and not options and len(operands) == 1:
        return "/" + NAME if name == "realpath" else NAME
    if _counts(name, options, operands):
        return NUMBER
    if name == "date" and operands and not set(operands[-1].removeprefix("+%")) - set("%YmdHMSFT-_:"):
        return TOKEN if operands[-1].startswith("+%") and "--help" not in options else TEXT
    return TEXT


def _git_path(shell: Shell, options: list[str], operands: list[str]) -> str:
    """So that a write to `$(git rev-parse --git-path hooks)` is seen for what it is."""
    asked = [option for option in options if option != "--path-format=absolute"]
    shared = len(operands) == 1 and operands[0].partition("/")[0] in ("hooks", "config", "info")
    known = [["--git-path"]] if shared else [] if operands else [["--git-common-dir"], ["--show-toplevel"]]
    if asked not in known or not shell.place.path:
        return ""
    from treeward.vcs import layout

    try:
        root = layout.root_of(files.real_path(shell.place.path))
    except OSError:
        return ""
    if root is None or asked == ["--show-toplevel"]:
        return root or ""
    return "/".join([layout.store_of(root), *operands])


def _counts(name: str, options: list[str], operands: list[str]) -> bool:
    if name == "wc":
        return not operands and options in (["-l"], ["-c"], ["-w"])
    if name == "grep":
        many = any(MANY in word or values.WORDS in word for word in operands)
        return options in (["-c"], ["-ci"], ["-cE"], ["-cv"], ["-vc"]) and len(operands) <= 2 and not many
    if name == "seq":
        return not options and all(map(values.is_number, operands))
    return not options and (name, operands) in (("nproc", []), ("date", ["+%s"]))


def _git(verb: str, options: list[str], operands: list[str]) -> str:
    from treeward.guard.shell.table.git import NEED_A_FORMAT, PRINTS_IDS

    if verb == "rev-parse" and options == ["--show-toplevel"] and not operands:
        return "/" + TOKEN
    if verb == "rev-list" and options == ["--count"]:
        return NUMBER
    allowed = PRINTS_IDS.get(verb, "").split()
    if not allowed or any(map(values.may_split, operands)):  # rev-parse echoes what it cannot resolve
        return TEXT
    if verb in NEED_A_FORMAT and not any(option.startswith("--") for option in options):
        return TEXT
    options = ["-1" if option[1:].isdecimal() else option for option in options]
    return TOKEN if all({option, option.partition("=")[0]} & set(allowed) for option in options) else TEXT
