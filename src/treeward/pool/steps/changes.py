"""Finding what a holder has changed in the steps' outputs."""

from collections.abc import Iterator
from typing import NamedTuple

from treeward import mounts
from treeward.config import Step
from treeward.pool.ignored.caches import Caches
from treeward.pool.pool import SlotPool
from treeward.pool.record import Record
from treeward.pool.slot import Slot
from treeward.pool.steps import clearing, digests, installers
from treeward.pool.steps.digests import Listing
from treeward.pool.steps.stamps import Stamps
from treeward.vcs import markers, trees
from treeward.vcs.protocol import Checkout, Inspection


class Changes(NamedTuple):
    written: list[str]
    deleted: list[str]


def find(
    pool: SlotPool,
    slot: Slot,
    record: Record,
    checkout: Checkout,
    inspection: Inspection,
    *,
    parks: bool = False,
) -> Changes:
    """Among packages, only what differs. Any other output goes whole, since it may be a database."""
    root, stamps = record.path, Stamps(slot.directory, record.path)
    # The usual answer needs no listing. With a step that has not run here, the walk would only be made twice.
    if all(map(stamps.get, pool.config.steps)) and all(map(stamps.is_intact, pool.config.steps)):
        return Changes([], [])
    known: Listing = {}  # steps may share their outputs, so any step can vouch for a file
    differing: list[tuple[Step, Listing, Listing]] = []
    for step in pool.config.steps:
        stamp, now = stamps.get(step), stamps.look(step)
        if stamp and stamp.result == digests.of_listing(now):
            known |= now
        else:
            differing.append((step, then := stamps.listing(step), now))
            known |= {path: state for path, state in then.items() if now.get(path) == state}
            known |= _following_their_source(root, step, then, now)
    if not differing:
        return Changes([], [])
    stamps.note_changed([step for step, _, _ in differing])
    ignored = clearing.ignored_paths(inspection)
    caches = Caches(root, pool.config.caches, ignored)
    staying = [*record.seeds, *mounts.inside(root), *filter(None, checkout.dependents())]
    written: list[str] = []
    deleted: list[str] = []
    for step, then, now in differing:
        stamp, own = stamps.get(step), clearing.own_paths(step, stamps.get(step), root, ignored, caches)
        gone = trees.outermost(then.keys() - now.keys())
        if step.outputs is None:  # it may watch caches that are not its own
            gone = list(trees.among(gone, stamp.made if stamp else []))
        # An output that is gone altogether is better made again, as a clean-up hook expects.
        deleted += (path for path in gone if path.rpartition("/")[0] in then)
        suspects = [path for path in now if path not in known and now[path]]
        touched = {each for path in (*suspects, *gone) for each in (*trees.parents(path), path)}
        for path in clearing.removable(root, own, ignored, [], staying):
            if path not in touched or any(trees.among([path], staying)):
                continue
            # The step will run on the task's present inputs, and its changes fit only the earlier result.
            is_outdated = parks and stamp and digests.has_other_inputs(root, step, stamp.inputs)
            if is_outdated or not caches.includes(path):
                written.append(path)
            elif stamp:  # packages that no step has installed are an ordinary cache
                written += _fewest(path, suspects, known)
    return Changes(
        trees.outermost(written), [path for path in deleted if not any(trees.among([path], written))]
    )


def _following_their_source(root: str, step: Step, then: Listing, now: Listing) -> Listing:
    """pnpm links to a local package's files. Editing or replacing one of those is no change to a package."""
    linked = [
        path for path, state in then.items() if digests.is_linked(state) and now.get(path, state) != state
    ]
    if not linked:
        return {}
    walk = trees.walk(root, installers.implied_inputs(root, step), installers.not_sources(step))
    sources = {found.st_ino for _, found in walk}
    return {
        path: now[path]
        for path, found in trees.starts(root, linked)
        if found.st_ino in sources or digests.differ_only_in_links(then[path], now[path])
    }


def _fewest(top: str, changed: list[str], known: Listing) -> Iterator[str]:
    """The changed files in `top`. A folder with nothing else in it stands for them, as a repository does."""
    mixed = {parent for path, state in known.items() if state for parent in trees.parents(path)}
    mixed.update(trees.parents(top))
    for path in trees.among(changed, [top]):
        steps = [*trees.parents(path), path]
        holding = (each for each in steps if markers.is_repository([each.rpartition("/")[2]]))
        repository = next(holding, "").rpartition("/")[0]
        yield repository if repository.startswith(top) else next(each for each in steps if each not in mixed)
