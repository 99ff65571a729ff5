"""Telling the user, once, that treehouse has slots of this clone."""

import os

from treeward import files, text
from treeward.errors import TreewardError
from treeward.migrate.treehouse import homes
from treeward.pool.pool import SlotPool

_MENTIONED = "import-mentioned"


def mention_import(pool: SlotPool) -> None:
    """For `get`. Where treehouse was never used, this costs a few `stat` calls."""
    flag = f"{pool.directory}/{_MENTIONED}"
    try:
        if os.path.exists(flag):
            return
        prefix = f"{os.path.basename(pool.repo or pool.name)}-"
        if not any(name.startswith(prefix) for home in homes(pool) for name in files.names_in(home)):
            return
        if pool.traits.locates_checkouts and all(each.slot for each in pool.repository.registrations()):
            return
        from treeward.migrate.treehouse import adopt

        found = adopt.plan(pool)
        if not found:
            return
        pool.create()
        files.replace_file(flag, b"")
    except (TreewardError, OSError):
        return  # a hint must not fail a `get`, and `import` and `doctor` report the cause
    if waiting := sum(each.action == adopt.ADOPT for each in found):
        pool.notify(
            f"treehouse has {text.count(waiting, 'slot')} of this clone. To take them over: treeward import"
        )
