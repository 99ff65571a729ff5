"""The slots, tasks and rescues that a call of treeward would change."""

from treeward.guard.shell import acts
from treeward.guard.shell.effects import values
from treeward.guard.shell.effects.rules import Arguments, Rule
from treeward.guard.shell.effects.state import Shell

OPTIONS = Rule(
    valued="-m -b --root --message --if-lease-id --if-lease-holder --lease-holder --lease-holder-pid --from "
    "--branch --wait --base --include-file --worktree-path --apfs-sharing --timeout --grace --spare --report "
    "--older-than"
)
_ON_SLOTS = ("return", "destroy", "land", "park", "rename", "lease", "enter", "exec", "run", "resume")


def note(shell: Shell, words: list[str]) -> None:
    own = words[: words.index("--")] if "--" in words and {"run", "exec", "resume"} & set(words) else words
    arguments = Arguments(OPTIONS, shell.spelled(own))
    command, *names = arguments.operands or [""]
    if (
        arguments.values("-h", "--help")
        or _is_on(arguments, "--dry-run")
        or _is_on(arguments, "--print-path")
    ):
        return
    root = next(filter(values.is_literal, arguments.values("--root")), "")
    if command in ("destroy", "rescue") and not arguments.values("--yes"):
        return
    if command == "rescue" and names[:1] == ["drop"]:
        shell.act(acts.TREEWARD, "rescue drop", None, root)
    elif arguments.values("--resume") and (labels := arguments.values("--lease-holder")):
        shell.act(acts.TREEWARD, "--resume", list(filter(values.is_literal, labels)), root)
    elif command in _ON_SLOTS:
        if command == "run":
            names = names[:1] if "--" in words else []
        elif command in ("rename", "exec", "resume"):
            names = names[:-1] if command == "rename" else names[:1]
        if not all(map(values.is_literal, names)):
            # A name that the command line has just been given, or that it checks or makes, is its own.
            taken = any(call[:1] in (("get",), ("--lease",)) for call in shell.controls)
            if taken or command == "run" or arguments.values("--if-lease-id"):
                return
            shell.act(acts.TREEWARD, command, None, root)
        elif arguments.values("--all"):
            shell.act(acts.TREEWARD, command, None, root)
        elif names or command != "run":
            shell.act(acts.TREEWARD, command, names or ["."], root)


def _is_on(arguments: Arguments, switch: str) -> bool:
    """A switch may be given `=true` or `=false`, and the last one counts."""
    return any(value.lower() in ("", "1", "t", "true") for value in arguments.values(switch)[-1:])
