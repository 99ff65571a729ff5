"""jj's subcommands that reach beyond their workspace, and the programs that install git's hooks."""

from treeward.guard.shell import acts
from treeward.guard.shell.effects import values
from treeward.guard.shell.effects.apply import enter
from treeward.guard.shell.effects.rules import Arguments
from treeward.guard.shell.effects.state import Shell
from treeward.guard.shell.table.tools import JJ, JJ_COMMANDS

_TAKES_BACK = ("undo", "redo", "restore", "revert", "abandon")
_CHANGES = ("set", "s", "move", "m", "advance", "a", "delete", "d", "forget", "f", "rename", "r")


def note(shell: Shell, name: str, words: list[str]) -> None:
    if "--help" in words or "-h" in words:
        return
    if name == "jj":
        with shell.subshell():
            arguments = Arguments(JJ, shell.spelled(words))
            enter(shell, arguments)
            _jj(shell, arguments)
    elif words[:1] in (["install"], ["uninstall"], ["init"]) or (name == "husky" and not words):
        advice = "Run the checks yourself instead" + ("" if name == "husky" else f", with: {name} run")
        shell.act(acts.SETUP, "git's hooks", advice)


def _jj(shell: Shell, arguments: Arguments) -> None:
    match arguments.operands:
        case ["bookmark" | "b", verb, *names] if verb in _CHANGES:
            revisions = arguments.values("-f", "--from")
            if verb in ("advance", "a") and not names:
                revisions = [f"heads(::({next(iter(arguments.values('-t', '--to')), '@')}) & bookmarks())"]
            if all(map(values.is_literal, names + revisions)):
                shell.act(acts.BOOKMARK, names, revisions)
        case [("undo" | "redo") as verb, *rest] | ["op" | "operation", verb, *rest] if verb in _TAKES_BACK:
            operation = next(iter(rest), "@")
            shell.act(acts.UNDO, verb, operation if values.is_literal(operation) else None)
        case ["workspace", "forget", *names]:
            shell.act(acts.WORKSPACE, list(filter(values.is_literal, names)), [])
        case ["abandon", *revisions]:
            revisions += arguments.values("-r", "--revisions")
            shell.act(acts.WORKSPACE, [], list(filter(values.is_literal, revisions)))
        case ["config", "set" | "s" | "unset" | "u" | "edit" | "e", *rest]:
            if scopes := arguments.given(("--user", "--repo")):
                key, value = (values.readable(word) for word in [*rest, "", ""][:2])
                shell.act(acts.CONFIG, scopes[0][0], key, value or None)
        case ["git", "remote", "add" | "remove" | "rename" | "set-url", *_]:
            shell.act(acts.SETUP, "the remotes", "")
        case ["git", "init", *rest] | ["git", "clone", _, *rest]:
            shell.change_directory(next(iter(rest), "."))
            shell.act(acts.NEW_REPOSITORY)
        case [verb, *rest] if verb not in JJ_COMMANDS and values.is_literal(verb) and shell.place.path:
            from treeward.vcs.sharing.operations import alias

            shell.budget.spend(1000)  # it starts jj
            if meaning := alias(shell.place.path, verb):
                options = [word for option in arguments.given(JJ.valued) for word in option]
                with shell.budget:
                    _jj(shell, Arguments(JJ, [*meaning, *rest, *options]))
