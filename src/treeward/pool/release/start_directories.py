"""Empty directories that stay where a slot was, for as long as a saved Codex session began there.

Codex starts a resumed session's hooks in that session's first directory. If that is gone, no hook starts,
and Codex goes on unguarded.
"""

import json
import os
from contextlib import suppress

from treeward import files, writers


def keep(checkout: str) -> None:
    """Call when a slot's checkout has been removed or reset."""
    for origin in _origins():
        if files.within(origin, checkout) and files.real_path(origin) == origin:
            with suppress(OSError):
                os.makedirs(origin, exist_ok=True)


def clear(checkout: str) -> None:
    """Make room for a new checkout, if only such directories are there."""
    if not os.path.lexists(checkout):
        return
    for origin in [*(each for each in _origins() if files.within(each, checkout)), checkout]:
        _remove_up_to(origin, checkout)


def forget(saved: str) -> None:
    """Delete a saved session's file, and the directory that was kept for it alone."""
    origin, slots = _read(saved)
    files.remove_file(saved)
    for checkout in slots:
        is_gone = not any(os.path.lexists(f"{checkout}/{name}") for name in (".git", ".jj"))
        if is_gone and files.within(origin, checkout) and origin not in _origins():
            numbered = os.path.basename(parent := os.path.dirname(checkout)).isdigit()
            _remove_up_to(origin, parent if numbered else checkout)
            keep(checkout)


def _remove_up_to(directory: str, top: str) -> None:
    while files.within(directory, top):
        with suppress(OSError):
            os.rmdir(directory)
        directory = os.path.dirname(directory)


def _origins() -> set[str]:
    directory = f"{writers.state_directory()}/saved"
    with suppress(OSError):
        names = (name for name in files.names_in(directory) if name.startswith("codex."))
        return {_read(f"{directory}/{name}")[0] for name in names}
    return set()


def _read(saved: str) -> tuple[str, list[str]]:
    try:
        fields = json.loads(files.read_bytes(saved) or b"")
        return str(fields["origin"]), [str(path) for path in fields["slots"] if len(path) > 1]
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return "", []
