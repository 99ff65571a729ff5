"""Coming from treehouse: finding its pools, and taking their slots over."""

import os

from treeward.pool.pool import SlotPool


def homes(pool: SlotPool, *roots: str) -> list[str]:
    """The `.treehouse` directories that exist under the usual roots and under `roots`."""
    usual = (os.path.expanduser("~"), ".", os.path.dirname(pool.home), os.environ.get("TREEHOUSE_ROOT", ""))
    # treehouse expands variables in a root but not a tilde, and starts a relative one at the repository.
    places = (
        os.path.join(pool.repo or pool.store, os.path.expandvars(root), ".treehouse")
        for root in (*usual, pool.config.root, *roots)
    )
    return list(dict.fromkeys(os.path.realpath(place) for place in places if os.path.isdir(place)))
