"""What a call of treeward would do, by the table in `own_commands`."""

from treeward.guard import own_commands
from treeward.guard.own_commands import Targets
from treeward.guard.shell import acts
from treeward.guard.shell.effects import values
from treeward.guard.shell.effects.rules import Arguments, Rule
from treeward.guard.shell.effects.state import Shell

OPTIONS = Rule(
    valued="-m -b --root --message --if-lease-id --if-lease-holder --lease-holder --lease-holder-pid --from "
    "--branch --wait --base --include-file --worktree-path --apfs-sharing --timeout --grace --spare --report "
    "--older-than -p --prompt --prompt-file --agent --title"
)
_FOR_AN_AGENT = ("-d", "--detach", "-p", "--prompt", "--prompt-file", "--agent")


def observes(words: list[str]) -> bool:
    name, *rest = _after_root(words) or [""]
    command = own_commands.named(name)
    if name in ("help", "--help", "-h", "--version"):
        return True
    if rest in (["--help"], ["-h"]):
        return name.isalpha()
    if rest[1:] in (["--help"], ["-h"]) and command.has_actions:
        return rest[0][:1].isalpha() and values.is_literal(rest[0])
    if name == "diff" and any(map(_may_make_diff_write, rest)):
        return False
    if command.observes:
        return command.only_with is None or set(rest) <= set(command.only_with)
    return bool(rest) and rest[0] in command.observing_actions


def _may_make_diff_write(word: str) -> bool:
    """git takes any unambiguous start of an option for the whole."""
    if not values.is_literal(word):
        return values.hides_option(word) or values.may_split(word)
    option = word.partition("=")[0]
    return len(option) > 2 and any(each.startswith(option) for each in ("--output", "--ext-diff"))


def split(words: list[str]) -> tuple[str, list[str]]:
    """For a subcommand that runs a command: its name, and that command."""
    name, *rest = _after_root(words) or [""]
    if not own_commands.named(name).runs:
        return "", []
    if name != "readonly" and "--" in rest:
        return name, rest[rest.index("--") + 1 :]
    if rest[:1] == ["--"]:
        return name, rest[1:]
    return name, [] if rest[:1] and rest[0].startswith("-") else rest


def _after_root(words: list[str]) -> list[str]:
    if words and words[0].partition("=")[0] == "--root" and all(map(values.is_literal, words[:2])):
        return words[1 if "=" in words[0] else 2 :]
    return words


def note(shell: Shell, words: list[str]) -> None:
    """Note the slots, tasks and rescues that the call would change."""
    has_dashes = "--" in words
    if has_dashes and any(own_commands.named(word).passes_on for word in words):
        words = words[: words.index("--")]
    arguments = Arguments(OPTIONS, shell.spelled(words))
    name, *operands = arguments.operands or [""]
    command = own_commands.named(name)
    only_shows = _is_on(arguments, "--dry-run") or _is_on(arguments, "--print-path")
    if (
        only_shows
        or arguments.values("-h", "--help")
        or (command.needs_yes and not arguments.values("--yes"))
    ):
        return
    root = next(filter(values.is_literal, arguments.values("--root")), "")
    if name == "rescue" and operands[:1] == ["drop"]:
        shell.act(acts.TREEWARD, "rescue drop", None, root)
    elif arguments.values("--resume") and (labels := arguments.values("--lease-holder")):
        shell.act(acts.TREEWARD, "--resume", list(filter(values.is_literal, labels)), root)
    elif command.targets is not Targets.NONE:
        named = _targets(command.targets, operands, has_dashes or bool(arguments.values(*_FOR_AN_AGENT)))
        if len(agents := arguments.values("--agent")) > 1:
            named = [f"{task}-{agent}" for task in named for agent in agents]
        takes_a_slot = command.targets is Targets.BEFORE_DASHES
        if not all(map(values.is_literal, named)):
            # A name that the command line has just been given, or that it checks or makes, is its own.
            taken = any(call[:1] in (("get",), ("--lease",)) for call in shell.controls)
            if not (taken or takes_a_slot or arguments.values("--if-lease-id")):
                shell.act(acts.TREEWARD, name, None, root)
        elif arguments.values("--all"):
            shell.act(acts.TREEWARD, name, None, root)
        elif named or not takes_a_slot:
            shell.act(acts.TREEWARD, name, named or ["."], root)


def _targets(which: Targets, operands: list[str], has_dashes: bool) -> list[str]:
    if which is Targets.ALL:
        return operands
    if which is Targets.ALL_BUT_LAST:
        return operands[:-1]
    return operands[:1] if which is Targets.FIRST or has_dashes else []


def _is_on(arguments: Arguments, switch: str) -> bool:
    """A switch may be given `=true` or `=false`, and the last one counts."""
    return any(value.lower() in ("", "1", "t", "true") for value in arguments.values(switch)[-1:])
