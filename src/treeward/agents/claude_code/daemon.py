"""Claude Code's background sessions inherit the environment of the terminal that started their daemon."""

import json
import os
import shlex
from itertools import takewhile

from treeward.pool import environment as slot_environment
from treeward.pool.environment import moving
from treeward.pool.record import Record
from treeward.pool.slot import slot_at
from treeward.process import tags
from treeward.vcs import layout

_LEASE = "TREEWARD_LEASE_ID"


def kept_apart(command: list[str], environment: dict[str, str]) -> list[str]:
    """Settings reach the session where variables do not. Only what the slot has changed is passed."""
    options = {word.partition("=")[0] for word in takewhile(lambda word: word != "--", command[1:])}
    slot = slot_at(environment["TREEWARD_DIR"])
    # A second --settings would replace the user's own. Then the hook alone sees to it.
    if not slot or options.isdisjoint(("--bg", "--background")) or "--settings" in options:
        return command
    changed, dropped = slot_environment.changes(slot, environment)
    settings = json.dumps({"env": {**dict.fromkeys(dropped, ""), **changed}})
    return [command[0], "--settings", settings, *command[1:]]


def correct_shell(place: str) -> None:
    """Give the model's shell the variables of the session's own slot, or none if it is in no slot."""
    if not (script := os.environ.get("CLAUDE_ENV_FILE")):
        return
    wanted = _wanted(place)
    lines = [f"unset {name}\n" for name in sorted(os.environ.keys() - wanted.keys())]
    changed = {name: value for name, value in wanted.items() if os.environ.get(name) != value}
    lines += (f"export {name}={shlex.quote(value)}\n" for name, value in changed.items() if name != "PWD")
    with open(script, "ab") as file:
        file.write(os.fsencode("".join(lines)))


def _wanted(place: str) -> dict[str, str]:
    record = (slot := slot_at(place)) and slot.peek()
    if slot and record and record.lease:
        is_own = record.lease.id == os.environ.get(_LEASE)
        wanted = slot_environment.for_slot(slot, record, new=is_own and os.environ.get("TREEWARD_NEW") == "1")
        # With another lease's tag, the session's processes would end with that lease.
        return wanted if is_own else {**wanted, tags.VARIABLE: record.lease.id}
    return _without_slot() if _LEASE in os.environ else dict(os.environ)


def _without_slot() -> dict[str, str]:
    main = os.environ.get("TREEWARD_MAIN", "")
    record = Record(main, "", layout.store_of(main), "", main)
    kept = slot_environment.less_slots_variables(record)
    kept.pop(tags.VARIABLE, None)
    return moving.moved(kept, record) if os.path.isdir(main) else kept
