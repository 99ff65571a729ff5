"""Carrying what the user has allowed direnv and mise to load from the main checkout to a slot.

Both know a file by its path, so each slot would ask anew. A slot's file is allowed only while it has the
content that is allowed in the main checkout.
"""

import json
import os
import subprocess
from contextlib import suppress

from treeward import files, text
from treeward.pool.record import Record
from treeward.pool.slot import RECORD, Slot

_DIRENV = (".envrc",)
# mise trusts all of these together, whatever they come to say.
_MISE = (
    *("mise.toml", ".mise.toml", "mise.*.toml", ".mise.*.toml", ".tool-versions", "mise/config*.toml"),
    *(".mise/config*.toml", ".config/mise*.toml", ".config/mise/*.toml", ".config/mise/conf.d/*.toml"),
)
_MISE_MARKS = (
    "mise.toml",
    ".mise.toml",
    "mise.local.toml",
    "mise",
    ".mise",
    ".config/mise",
    ".config/mise.toml",
)
_PATIENCE = 20


def carry(slot: Slot, record: Record) -> None:
    """Call when the slot has the files that its holder will get."""
    main, root, mark = record.repo, record.path, f"{slot.directory}/{RECORD}.mise"
    if main and os.path.isfile(f"{root}/.envrc") and _alike(main, root, _DIRENV) and _direnv_allows(main):
        _ask(root, "direnv", "allow", f"{root}/.envrc")
    uses_mise = main and any(os.path.lexists(f"{root}/{name}") for name in _MISE_MARKS)
    if uses_mise and (alike := _alike(main, root, _MISE)) and _mise_trusts(main):
        files.replace_file(mark, b"")
        _ask(root, "mise", "trust", f"{root}/{alike[0]}")
    elif (uses_mise or os.path.exists(mark)) and _untrust(root):
        files.remove_file(mark)


def _untrust(root: str) -> bool:
    """mise may also remember an earlier slot that had this path."""
    return _ask(root, "mise", "trust", "--untrust", f"{root}/mise.toml") is not None


def _alike(main: str, root: str, names: tuple[str, ...]) -> list[str]:
    """The slot's files of those names, if the main checkout has each of them with the same content."""
    from treeward.pool.steps import patterns

    found = patterns.expand(root, names)
    same = all(
        files.read_if_plain(f"{root}/{each}") == files.read_if_plain(f"{main}/{each}") for each in found
    )
    return found if same else []


def _direnv_allows(main: str) -> bool:
    with suppress(ValueError, TypeError, LookupError):
        found = json.loads(_ask(main, "direnv", "status", "--json") or "")["state"]["foundRC"]
        return bool(
            found["allowed"] == 0 and files.same(files.real_path(os.path.dirname(found["path"])), main)
        )
    return False


def _mise_trusts(main: str) -> bool:
    shown = (_ask(main, "mise", "trust", "--show") or "").splitlines()
    return any(f"{spelling}: trusted" in shown for spelling in (main, text.short_path(main)))


def _ask(place: str, *command: str) -> str | None:
    """What the tool prints, or None if it is missing or fails. Its user is then asked as before."""
    with suppress(OSError, subprocess.SubprocessError):
        variables = {**os.environ, "PWD": place, "NO_COLOR": "1"}
        done = subprocess.run(
            command, cwd=place, env=variables, input=b"", capture_output=True, timeout=_PATIENCE, check=True
        )
        return os.fsdecode(done.stdout)
    return None
