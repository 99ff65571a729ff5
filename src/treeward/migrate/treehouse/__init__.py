"""Coming from treehouse: finding its pools, and taking their slots over."""

import os

from treeward import files
from treeward.pool.pool import SlotPool


def homes(pool: SlotPool, *roots: str) -> list[str]:
    """The `.treehouse` directories that exist under this clone's usual roots and under `roots`."""
    return homes_from(pool.repo or pool.store, ".", os.path.dirname(pool.home), pool.config.root, *roots)


def homes_from(start: str, *roots: str) -> list[str]:
    """Those under the user's usual roots and under `roots`. A relative root begins at `start`."""
    usual = (os.path.expanduser("~"), os.environ.get("TREEHOUSE_ROOT", ""))
    # treehouse expands variables in a root, but not a tilde.
    places = (os.path.join(start, os.path.expandvars(root), ".treehouse") for root in (*usual, *roots))
    return list(dict.fromkeys(files.real_path(place) for place in places if os.path.isdir(place)))
