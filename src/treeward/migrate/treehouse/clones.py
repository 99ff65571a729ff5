"""Finding every clone that has treehouse slots, for `import --all`."""

import os
from contextlib import suppress
from typing import NamedTuple

from treeward import config, files, text, vcs
from treeward.errors import TreewardError
from treeward.migrate.treehouse import adopt, homes_from, state_file
from treeward.migrate.treehouse.adopt import SKIP, Finding
from treeward.pool.pool import Notify, SlotPool
from treeward.vcs import markers
from treeward.vcs.protocol import NoRepository


class Search(NamedTuple):
    places: list[str]  # a directory of each clone
    orphans: list[Finding]  # slots that lead to no clone
    failures: list[str]


def search(root: str | None, notify: Notify) -> Search:
    """The caller's clone is among them, since its own config may name a root that no other knows."""
    places: dict[str, str] = {}
    orphans, failures = [], []
    with suppress(NoRepository, FileNotFoundError):
        here = SlotPool.at(os.getcwd(), root, notify)
        places[here.store] = here.repo or here.store
    for their_pool in _pools(root):
        try:
            entries = state_file.read(their_pool).entries
        except (TreewardError, OSError) as error:
            failures.append(text.failure(error))
            continue
        for entry in entries:
            path = files.real_path(entry["path"])
            if not os.path.isdir(path):
                continue
            try:
                store, place = _clone_of(path)
                places.setdefault(store, place)
            except (TreewardError, OSError) as error:
                orphans.append(Finding(their_pool, entry, path, SKIP, text.failure(error)))
    return Search(list(places.values()), orphans, failures)


def _pools(root: str | None) -> list[str]:
    roots = (os.path.expanduser(root or ""), config.load(None).root, *adopt.configured_roots(None))
    found = (f"{home}/{name}" for home in homes_from("/", *roots) for name in sorted(files.names_in(home)))
    return list(dict.fromkeys(files.real_path(each) for each in found if adopt.is_pool(each)))


def _clone_of(checkout: str) -> tuple[str, str]:
    """Its store, and the directory that the user would import from."""
    # With no pointer of its own, git would answer for whichever repository lies above it.
    if not markers.pointer_of(checkout) or markers.is_orphan(checkout):
        raise NoRepository("its clone cannot be found; if that has moved, run git worktree repair there")
    repository = vcs.discover(checkout)
    return repository.store, repository.root or repository.store
