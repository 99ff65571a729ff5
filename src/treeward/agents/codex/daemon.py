"""Codex's daemon runs every session's commands with the environment of the terminal that started it."""

import os
from itertools import takewhile

from treeward import files, text
from treeward.agents import codex
from treeward.guard import slot_access
from treeward.guard.keeper import client

_ALONE = "--no-daemon"
# With one of these, the user has chosen a server, or the command is about the daemon itself.
_SETTLED = (_ALONE, "--remote", "--cloud", "agents", "queue", "app-server", "remote-control")


def kept_apart(command: list[str], environment: dict[str, str]) -> list[str]:
    program, *words = command
    given = {word.partition("=")[0] for word in takewhile(lambda word: word != "--", words)}
    # Only the daemon can take up a conversation that it has open, as for a minute after its terminal closes.
    still_open = any(
        codex.is_daemon(int(each.agent_pid)) for each in client.keepers() if each.session_id in given
    )
    return command if still_open or given.intersection(_SETTLED) else [program, _ALONE, *words]


def require_own_environment(place: str) -> None:
    """Refuse if the daemon began under a lease, and the session at `place` is not that lease's."""
    record = slot_access.peek_record(place)
    if record and record.lease and record.lease.id == os.environ["TREEWARD_LEASE_ID"]:
        return
    began = text.short_path(files.real_path(os.environ.get("TREEWARD_DIR", "")))
    raise client.Refused(
        f"Codex's daemon was started in the slot {began}, so this command would get another lease's port, "
        f"Compose project and packages. Ask the user to quit Codex, and to start it with: codex {_ALONE}"
    )
