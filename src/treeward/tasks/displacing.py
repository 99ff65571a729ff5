"""Files that wait in a rescue while git rewrites a task, because they are in its way."""

from treeward import files
from treeward.pool.rescue import store, times
from treeward.pool.rescue.save import Rescuer
from treeward.pool.rescue.store import Entry
from treeward.vcs import trees
from treeward.vcs.protocol import Checkout, Inspection


def clear_way(rescuer: Rescuer, checkout: Checkout, seen: Inspection, written: set[str]) -> None:
    """git overwrites an ignored file without a word."""
    ignored = [each.rstrip("/") for each in seen.ignored]
    blocking = trees.in_the_way(checkout.path, written) if ignored else []
    blocking = [each for each in blocking if any(files.within(each, other) for other in ignored)]
    if blocking := checkout.untracked_among(blocking):
        rescuer.add(checkout, seen, blocking)


def put_back(entry: Entry, root: str) -> bool:
    """Whether none had to stay in the rescue."""
    away = times.of_files(entry.files, entry.read().paths)
    is_whole = entry.put_back(root)
    # Something may have been built from the file that stood there meanwhile.
    times.renew(root, {path: away[path] for path in away if not trees.exists(entry.files, path)}, [])
    return is_whole


def give_back(entry: Entry, root: str) -> bool:
    """As `put_back`, and a rescue that this empties is dropped."""
    if not entry.exists():
        return True
    if is_whole := put_back(entry, root):
        drop(entry)
    return is_whole


def drop(entry: Entry) -> None:
    store.drop_all([store.Rescue(entry, entry.read())])
