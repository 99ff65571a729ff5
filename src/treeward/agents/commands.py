"""The mode commands, by which a person steers a session. A new one needs one entry in COMMANDS.

`treeward guard` and the hosts take their commands from that table. Pi must also list a name in its shim.
"""

import json
import re
import signal
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from treeward import text
from treeward.errors import TreewardError
from treeward.guard import places, reports, waiting
from treeward.guard.keeper.client import Keeper

# Asks whether the session may do something, such as "write 2 files", to these paths. Raises on a no.
Confirm = Callable[[str, list[str]], None]


class Call(NamedTuple):
    keeper: Keeper
    paths: list[str]
    cwd: str  # where the paths start; "" for the session's own directory
    confirm: Confirm
    wait: float = 0  # seconds to wait for another writer
    announce: Callable[[str], object] = lambda holder: None  # these two are `waiting.until_taken`'s
    pause: Callable[[float], object] = time.sleep


class Outcome(NamedTuple):
    """Without a report, the person is shown the session's new situation."""

    report: object = None
    warning: str = ""


class Command(NamedTuple):
    description: str
    act: Callable[[Call], Outcome]
    paths: str = ""  # how many it takes, in argparse's terms: "", "*" or "+"
    changes: bool = False  # the session's state
    widens: bool = False  # what the session may write
    asks: bool = False  # for confirmation, which a hook cannot do
    waits: bool = False  # if it is given --wait

    @property
    def hint(self) -> str:
        paths = {"": "", "*": "[paths]", "+": "paths"}[self.paths]
        return f"[--wait [seconds]] {paths}" if self.waits else paths


class Misused(TreewardError):
    pass


def _plan(call: Call) -> Outcome:
    return _released(call.keeper.plan())


def _lazy(call: Call) -> Outcome:
    held = call.keeper.describe().roots
    call.keeper.lazy()
    return _released(held)


def _released(roots: list[str]) -> Outcome:
    return Outcome(warning=reports.uncommitted(roots))


def _implement(call: Call) -> Outcome:
    def take() -> None:
        call.keeper.implement(call.paths, call.cwd)

    if call.wait:
        waiting.until_taken(take, lambda: call.keeper.describe().state, call.wait, call.announce, call.pause)
    else:
        take()
    return Outcome()


def _revoke(call: Call) -> Outcome:
    ended = ", ".join(map(text.short_path, call.keeper.revoke(call.paths, call.cwd)))
    return Outcome(warning=f"Revoked: {ended}" if ended else "It had no grant to revoke.")


def _grant(call: Call) -> Outcome:
    granted = call.keeper.grantable(call.paths, call.cwd)
    call.confirm(f"write {reports.grant_summary(granted)}", granted)
    call.keeper.grant(granted)
    return Outcome()


def _reporter(name: str, key: str) -> Callable[[Call], Outcome]:
    """`key` is where the report lists what it found for a path."""

    def report(call: Call) -> Outcome:
        reports: list[Any] = [call.keeper.report(name, path, call.cwd) for path in call.paths or [""]]
        return Outcome({**reports[-1], key: [found for each in reports for found in each[key]]})

    return report


COMMANDS = {
    "plan": Command("Release every worktree, and only read", _plan, changes=True),
    "implement": Command(
        "Become the one writer of this worktree, or of those named",
        _implement,
        "*",
        changes=True,
        widens=True,
        waits=True,
    ),
    "lazy": Command("Release every worktree until the next write", _lazy, changes=True, widens=True),
    "grant": Command(
        "Allow writes to files or folders outside git", _grant, "+", changes=True, widens=True, asks=True
    ),
    "revoke": Command("End the grants named, or every grant", _revoke, "*", changes=True),
    "leases": Command("Show the worktrees that this session holds", _reporter("leases", "observations"), "*"),
    "grants": Command(
        "Show the files and folders that this session was granted", _reporter("grants", "inspected"), "*"
    ),
}
# Those that can be typed into a host with hooks.
TYPED = {name: command for name, command in COMMANDS.items() if not command.asks}


def run(command: Command, spelled: str, call: Call) -> Outcome:
    """`spelled` is the command as the person typed it."""
    if command.waits and not call.wait:
        call = _with_wait(call)
    if call.paths and not command.paths:
        raise Misused(f"{spelled} takes no arguments; send your request as the next message")
    return command.act(call)


def _with_wait(call: Call) -> Call:
    """Take `--wait [SECONDS]` out of the words that were typed."""
    for at, word in enumerate(call.paths):
        flag, _, value = word.partition("=")
        if flag == "--wait":
            rest = call.paths[at + 1 :]
            if not value and rest and re.fullmatch(r"-?[\d.]+[a-z]{0,3}", rest[0]) and rest[0].strip("."):
                value, *rest = rest
            limit = waiting.seconds(value) if value else waiting.DEFAULT
            return call._replace(paths=[*call.paths[:at], *rest], wait=limit)
    return call


def answer_typed(prefix: str, line: str, keeper: Keeper, cwd: str, host_plan: bool | None = None) -> str:
    """Carry out a line such as `/treeward:implement ../lib`, and return what to show the user."""
    try:
        spelled, *paths = places.split_typed(line)
        command = TYPED.get(spelled.removeprefix(prefix))
        if command is None:
            raise Misused(f"{text.printable(spelled[:40])} is not a command")
        keeper.follow(host_plan)
        outcome = run(command, spelled, Call(keeper, paths, cwd, _cannot_ask, announce=_lift_deadline))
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


def _lift_deadline(holder: str) -> None:
    """A hook's deadline is for one that hangs. A wait has a limit of its own."""
    signal.setitimer(signal.ITIMER_REAL, 0)
