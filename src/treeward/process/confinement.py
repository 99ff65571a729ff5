"""Whether `treeward readonly` can run here. The guard asks, so little is loaded until it does."""

import sys
from functools import cache

from treeward.errors import TreewardError

SEATBELT = sys.platform == "darwin"  # else Landlock


def works(*, sandboxed: bool) -> bool:
    """For a command that another program may put in a sandbox, where no trial of ours can follow it."""
    return not (SEATBELT and sandboxed) and not obstacle()  # macOS does not nest sandboxes


@cache
def obstacle() -> str:
    """Why no command can be confined, or ""."""
    try:
        if SEATBELT:
            import tempfile

            from treeward.process.platform import seatbelt

            with tempfile.TemporaryDirectory(prefix="treeward-trial-") as writable:
                seatbelt.prefix(writable)
        else:
            from treeward.process.platform import landlock

            landlock.require()
    except (TreewardError, OSError) as error:
        return str(error)
    return ""
