"""The mode commands, by which a person steers a session. A new one needs one entry in COMMANDS.

`treeward guard` and the hosts take their commands from that table. Pi must also list a name in its shim.
"""

import json
from collections.abc import Callable
from typing import NamedTuple

from treeward import text
from treeward.errors import TreewardError
from treeward.guard.keeper.client import Keeper

# Asks whether the session may do something, such as "write 2 files", to these paths. Raises on a no.
Confirm = Callable[[str, list[str]], None]


class Call(NamedTuple):
    keeper: Keeper
    paths: list[str]
    cwd: str  # where the paths start; "" for the session's own directory
    confirm: Confirm


class Outcome(NamedTuple):
    """Without a report, the person is shown the session's new situation."""

    report: object = None
    warning: str = ""


class Command(NamedTuple):
    description: str
    act: Callable[[Call], Outcome]
    paths: str = ""  # how many it takes, in argparse's terms: "", "?", "*" or "+"
    changes: bool = False  # the session's state
    widens: bool = False  # what the session may write
    asks: bool = False  # for confirmation, which a hook cannot do

    @property
    def hint(self) -> str:
        return {"": "", "?": "[path]", "*": "[paths]", "+": "paths"}[self.paths]


class Misused(TreewardError):
    pass


def _plan(call: Call) -> Outcome:
    return _released(call.keeper.plan())


def _lazy(call: Call) -> Outcome:
    held = call.keeper.describe().roots
    call.keeper.lazy()
    return _released(held)


def _released(roots: list[str]) -> Outcome:
    from treeward.guard import reports  # loads all of the guard, which a status line does not need

    return Outcome(warning=reports.uncommitted(roots))


def _implement(call: Call) -> Outcome:
    call.keeper.implement(call.paths, call.cwd)
    return Outcome()


def _grant(call: Call) -> Outcome:
    granted = call.keeper.grantable(call.paths, call.cwd)
    call.confirm(f"write {text.count(len(granted), 'file')}", granted)
    call.keeper.grant(granted)
    return Outcome()


def _reporter(name: str) -> Callable[[Call], Outcome]:
    return lambda call: Outcome(call.keeper.report(name, "".join(call.paths), call.cwd))


COMMANDS = {
    "plan": Command("Release every worktree, and only read", _plan, changes=True),
    "implement": Command(
        "Become the one writer of this worktree, or of those named",
        _implement,
        "*",
        changes=True,
        widens=True,
    ),
    "lazy": Command("Release every worktree until the next write", _lazy, changes=True, widens=True),
    "grant": Command(
        "Allow writes to exact files outside git", _grant, "+", changes=True, widens=True, asks=True
    ),
    "leases": Command("Show the worktrees that this session holds", _reporter("leases"), "?"),
    "grants": Command("Show the files outside git that this session may write", _reporter("grants"), "?"),
}
# Those that can be typed into a host with hooks.
TYPED = {name: command for name, command in COMMANDS.items() if not command.asks}


def run(command: Command, spelled: str, call: Call) -> Outcome:
    """`spelled` is the command as the person typed it."""
    if call.paths and not command.paths:
        raise Misused(f"{spelled} takes no arguments; send your request as the next message")
    if len(call.paths) > 1 and command.paths == "?":
        raise Misused(f"{spelled} takes one path at most; quote a path that has spaces")
    return command.act(call)


def answer_typed(prefix: str, line: str, keeper: Keeper, cwd: str, host_plan: bool | None = None) -> str:
    """Carry out a line such as `/treeward:implement ../lib`, and return what to show the user."""
    from treeward.guard import places

    try:
        spelled, *paths = places.split_typed(line)
        command = TYPED.get(spelled.removeprefix(prefix))
        if command is None:
            raise Misused(f"{text.printable(spelled[:40])} is not a command")
        keeper.follow(host_plan)
        outcome = run(command, spelled, Call(keeper, paths, cwd, _cannot_ask))
        if outcome.report is not None:
            return json.dumps(outcome.report, indent=2)
        return f"treeward: {keeper.describe().situation}\n{outcome.warning}".strip()
    except Misused as error:
        usage = "".join(f"\n{prefix}{name} {each.hint}".rstrip() for name, each in TYPED.items())
        return f"treeward: {error}. Use one of:{usage}"
    except (TreewardError, OSError) as error:
        return f"treeward: {error}"


def _cannot_ask(action: str, paths: list[str]) -> None:
    raise TreewardError("that needs your confirmation, so run it with `treeward guard` in a terminal")
