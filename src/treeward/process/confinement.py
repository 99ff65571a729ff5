"""Whether `treeward readonly` can run here. The guard asks, so little is loaded until it does."""

import sys
from functools import cache

from treeward.errors import TreewardError

SEATBELT = sys.platform == "darwin"  # else Landlock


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
