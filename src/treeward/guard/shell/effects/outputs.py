"""What a substitution is known to print, so that `git diff $(git merge-base A B)` can pass."""

from treeward import files
from treeward.guard.shell.effects import values
from treeward.guard.shell.effects.rules import Arguments, Rule
from treeward.guard.shell.effects.state import Shell
from treeward.guard.shell.effects.values import MANY, NAME, NUMBER, TEXT, TOKEN
from treeward.guard.shell.table import system

_SEARCH = "-i -w -F -E -P -I -s -z -Z -0 --null"
# These print nothing but paths, or names of refs.
LISTERS = {
    "ls": Rule(only="-1 -a -A -d -r -t -S"),
    "fd": Rule(valued="-e -t -d -E --extension --type --exclude", only="-0 -g -H -I -i --hidden"),
    "grep": Rule(valued="-e --include --exclude --exclude-dir", only=f"-r -R {_SEARCH}", reads="-l -L"),
    "rg": Rule(
        valued="-e -g -t -T --glob --type",
        only=f"--hidden {_SEARCH}",
        reads="-l --files --files-with-matches",
    ),
    "git grep": Rule(valued="-e", only=_SEARCH, reads="-l -L --name-only"),
    "git ls-files": Rule(only="-z -c -m -o --cached --modified --others --exclude-standard"),
    "git tag": Rule(only="-l --list --sort"),
    "git diff": Rule(only="-z --cached --staged --diff-filter --relative", reads="--name-only"),
}
_COUNT = Rule(valued="-n", only="-0 -1 -2 -3 -4 -5 -6 -7 -8 -9", limit=0)
# These print whole lines of their input.
FILTERS = {
    "head": _COUNT,
    "tail": _COUNT,
    "sort": Rule(only="-u -r -n -V -z", limit=0),
    "uniq": Rule(only="", limit=0),
    "grep": Rule(only="-v -i -w -E -F", limit=1),
}
_PRINTS_A_FOLDER = (
    *("go env GOMODCACHE", "go env GOPATH", "go env GOROOT", "brew --prefix", "xcode-select -p"),
    *("npm root", "npm root -g", "npm prefix", "npm prefix -g", "pnpm root"),
)
_FINDS_PROGRAMS = ("which", "which -a", "command -v", "type -p", "type -P")


def printed_by(shell: Shell, argv: list[str]) -> str:
    name, *words = argv
    options = [word for word in words if word.startswith("-")]
    operands = [word for word in words if not word.startswith("-")]
    if any(map(values.hides_option, words)) and not (name == "grep" and options == ["-c"]):
        return TEXT
    if argv[:2] == ["git", "rev-parse"] and (path := _git_path(shell, options, operands[1:])):
        return path
    if _lists_paths(name, words) and not shell.may_hold("-"):
        return TOKEN
    if shell.reads_names and name in FILTERS and _has_only(FILTERS[name], words):
        return TOKEN
    if name == "git" and operands and words[0] == operands[0]:
        return _git(words[0], options, operands[1:])
    if " ".join(argv) in _PRINTS_A_FOLDER:
        return "/" + TOKEN
    if name == "pwd" and not words:
        return shell.value("PWD")
    if operands and " ".join([name, *options]) in _FINDS_PROGRAMS:
        return TOKEN
    if (
        name in ("realpath", "readlink", "dirname")
        and options == ["-f"] * (name == "readlink")
        and len(operands) == 1
    ):
        piece = NAME if values.may_split(operands[0]) else TOKEN
        return piece if name == "dirname" else "/" + piece
    if _counts(name, options, operands):
        return NUMBER
    if name == "date" and operands and not set(operands[-1].removeprefix("+%")) - set("%YmdHMSFT-_:"):
        return TOKEN if operands[-1].startswith("+%") and "--help" not in options else TEXT
    return TEXT


def _lists_paths(name: str, words: list[str]) -> bool:
    if name == "find":
        return set(words).isdisjoint(
            (*system.FIND_RUNS, *system.FIND_OUTPUTS, "-printf", "-ls", "-help", "--help", "-D")
        )
    if name == "git" and words:
        name, words = f"git {words[0]}", words[1:]
    return name in LISTERS and _has_only(LISTERS[name], words)


def _has_only(rule: Rule, words: list[str]) -> bool:
    """Whether the call has one of the rule's `reads`, if there are any, and nothing that the rule lacks."""
    arguments = Arguments(rule, words)
    files_too = rule.limit is not None and (len(arguments.operands) > rule.limit or MANY in "".join(words))
    return not (arguments.unknown_options() or files_too) and (not rule.reads or arguments.asks_to_read())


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
