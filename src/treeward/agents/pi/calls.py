"""The check of a tool call, and of the calls that a parallel wrapper holds."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from treeward import text
from treeward.agents.pi import subagents
from treeward.agents.pi.link import Link
from treeward.errors import TreewardError
from treeward.guard import CONFLICT, UNGUARDED, places, reports, shell, waiting
from treeward.guard.keeper.service import InProcess
from treeward.guard.question import Caller, Use
from treeward.guard.session import Session

WRITE_TOOLS = ("edit", "write")
WRAPPER = "multi_tool_use.parallel"
MAX_DEPTH = 4
MAX_CALLS = 256
MAX_INPUT = 1 << 22

_READERS = ("read", "grep", "find", "ls")
_KNOWN = (*_READERS, *WRITE_TOOLS, "bash", "powershell", *subagents.TOOLS, WRAPPER)
# These check themselves, or make calls that are checked one by one.
_UNCHECKED = ("save_handoff", "activate_pi_package", "codemode")


class Asked(NamedTuple):
    """A call as the shim sends it."""

    name: str
    given: str
    cwd: str
    attended: bool  # whether a person is at Pi's terminal UI
    annotations: object = None


class Call(NamedTuple):
    name: str
    input: dict[str, Any]
    place: tuple[str | int, ...]  # the keys that lead to `input` from the outermost call's


def writes_barred(session: Session) -> bool:
    return session.guarded and not session.files


def decode(given: str) -> dict[str, Any]:
    if len(given) > MAX_INPUT:
        raise TreewardError("the call's arguments are too large to check")
    try:
        arguments = json.loads(given)
    except RecursionError:
        raise TreewardError("the call's arguments are nested too deeply to check") from None
    if not isinstance(arguments, dict):
        raise TreewardError("the call's arguments are not an object")
    return arguments


def check(session: Session, link: Link, asked: Asked) -> list[dict[str, object]]:
    """Allow all of the call or none of it. Returns the paths to put in place of those it was given."""
    if asked.name in _UNCHECKED or session.state == UNGUARDED:
        return []
    before = session.state
    try:
        return _check(session, link, asked)
    except TreewardError:
        # Only the call that meets the other writer makes the offer, so a no is not asked about again.
        if not (asked.attended and before != CONFLICT == session.state and _agrees_to_wait(session, link)):
            raise

    def take() -> None:
        session.refresh()
        if session.state == CONFLICT and session.conflict:
            raise session.conflict

    # The end of a conflict leaves the session lazy, which is no reason to give up.
    waiting.until_taken(
        take,
        lambda: CONFLICT if session.awaits_first_write else session.state,
        announce=link.announce_wait,
        pause=link.pause,
    )
    return _check(session, link, asked)


def _agrees_to_wait(session: Session, link: Link) -> bool:
    question = f"Wait up to {waiting.DEFAULT / 60:g} minutes for the other writer?"
    try:
        link.confirm("a wait", question, [session.reason])
    except TreewardError:
        return False
    return True


def _check(session: Session, link: Link, asked: Asked) -> list[dict[str, object]]:
    cwd, calls = asked.cwd, list(_flatten(Call(asked.name, decode(asked.given), ()), 0))
    if len(calls) > MAX_CALLS:
        raise TreewardError(f"a wrapper may hold at most {MAX_CALLS} calls")
    # Ask the shim everything first. Other requests run during a wait, and could change the session.
    writes = [call for call in calls if call.name in WRITE_TOOLS]
    paths = [_resolve(link, call) for call in writes]
    effects = [_effect(session, link, call, cwd) for call in calls if _has_effect(call)]
    if link.ask("cancelled"):
        raise TreewardError("the call was cancelled")

    keeper, caller = InProcess(session), Caller(cwd=cwd)
    keeper.check(caller, Use(commands=effects))
    for call in calls:
        if call.name not in _KNOWN:
            annotations = None if call.place else asked.annotations
            keeper.check_tool(caller, call.name, call.input, annotations=annotations)
    if not writes:
        return []
    targets = keeper.check(caller, Use(edits=paths))
    if writes_barred(session):
        raise TreewardError(f"The {writes[0].name} tool is off. {reports.situation(session)}")
    # Give Pi the resolved path, since a symlink could change between this check and the write.
    # Leave out names with odd spaces or bytes, which Pi might alter as it resolves them.
    return [
        {"place": call.place, "path": target}
        for call, path, target in zip(writes, paths, targets, strict=True)
        if (target != path or target in session.files) and target.isprintable()
    ]


def _flatten(call: Call, depth: int) -> Iterator[Call]:
    if call.name != WRAPPER:
        yield call
        return
    uses = call.input.get("tool_uses")
    if depth == MAX_DEPTH or not isinstance(uses, list):
        raise TreewardError(f"{WRAPPER} needs a list of tool_uses, nested at most {MAX_DEPTH} deep")
    for index, use in enumerate(uses):
        match use:
            case {"recipient_name": str(name), "parameters": dict(parameters)}:
                place = (*call.place, "tool_uses", index, "parameters")
                yield from _flatten(Call(name.removeprefix("functions."), parameters, place), depth + 1)
            case _:
                raise TreewardError("each of tool_uses needs a recipient_name and an object of parameters")


def _string(call: Call, key: str) -> str:
    value = call.input.get(key)
    if not isinstance(value, str):
        raise TreewardError(f"{call.name} needs a {key}")
    return value


def _resolve(link: Link, call: Call) -> str:
    """The file that the running Pi would write. Its rules for `@`, `~` and spaces differ by release."""
    path = _string(call, "path")
    places.absolute(path, "/")
    return str(link.ask("resolve", tool=call.name, path=path))


def _has_effect(call: Call) -> bool:
    """A wrapper hides its tools' annotations, so an unknown tool inside one counts as a write."""
    return call.name not in WRITE_TOOLS and (call.name in _KNOWN or bool(call.place))


def _effect(session: Session, link: Link, call: Call, cwd: str) -> shell.Classification:
    """What a call other than a native write would do, in the terms of the shell policy."""
    if call.name == "bash":
        return shell.classify(_string(call, "command"), cwd)
    if call.name == "powershell":
        doubt = "PowerShell commands cannot be checked"
    elif call.name in subagents.TOOLS:
        doubt = "it is not verified" if session.roots else subagents.doubt(link, call.name, call.input)
    else:
        doubt = "" if call.name in _READERS else "inside a wrapper, only tools known to read can run"
    return shell.Classification(shell.WRITES if doubt else shell.READS, text.printable(call.name[:80]), doubt)
