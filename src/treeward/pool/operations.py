"""What the command line and the Python API can ask of the pool. Each call does its own sweep.

A command loads only the modules that it needs, because start-up is most of what `get` and `return` cost.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from treeward import config, files, text
from treeward.errors import NotClean, TreewardError, WorkKept
from treeward.pool import helping
from treeward.pool import verdict as verdicts
from treeward.pool.acquire.request import Agent, Holder, LeasedSlot, Origin, Request
from treeward.pool.acquire.resume import lease_in_place
from treeward.pool.advice import force_return
from treeward.pool.environment import for_slot
from treeward.pool.holders import ancestor as holder_process
from treeward.pool.holders import left_name
from treeward.pool.hooks import awaits_answer, decline, distrust, trust
from treeward.pool.ignored.seeding import read_manifest
from treeward.pool.lookup import Found, IsParked, find_all, find_slot
from treeward.pool.pool import Notify, SlotPool, every_pool, pools_home
from treeward.pool.record import LeaseRecord, Record, seconds_since
from treeward.pool.recovery import recover
from treeward.pool.release import policy, processes
from treeward.pool.release.end_lease import Condition, ConditionFailed, end_lease
from treeward.pool.rescue import parked, store
from treeward.pool.slot import Slot, slot_at
from treeward.pool.verdict import Obstacle, Obstacles
from treeward.process.residents import Scan

if TYPE_CHECKING:
    from treeward.pool.release.prune import Outcome
    from treeward.pool.status import ListedSlot

__all__ = [
    "Agent",
    "Holder",
    "LeasedSlot",
    "Origin",
    "Request",
    "SlotPool",
    "holder_process",
    "read_manifest",
]
__all__ += ["Condition", "ConditionFailed", "Found", "IsParked", "find_all", "find_slot", "force_return"]
__all__ += ["awaits_answer", "decline", "distrust", "left_name", "seconds_since", "trust"]

Ask = Callable[[str], bool]


def root_home(root: str | None, notify: Notify) -> str:
    """The directory that holds the pools: this repository's, or the user's outside any repository."""
    try:
        return SlotPool.at(os.getcwd(), root, notify).home
    except (TreewardError, FileNotFoundError):
        return pools_home(root or config.load(None).root, None)


def all_pools(root: str | None, notify: Notify) -> list[SlotPool]:
    return every_pool(root_home(root, notify), notify)


def suggested_steps(pool: SlotPool) -> list[config.Step]:
    from treeward.pool.steps import lockfiles

    steps = lockfiles.suggest(pool)
    if paths := lockfiles.outside_packages(pool, steps):
        pool.notify(
            f"Slots will not find these packages, which lie outside the repository: {text.some(paths)}.\n"
            "Move each into the repository, or depend on a published version or a git URL."
        )
    return steps


def mention_init(pool: SlotPool) -> None:
    """Say, once for each pool, that a repository with a lock file and no config could have steps."""
    flag = f"{pool.directory}/init-mentioned"
    configured = any(os.path.dirname(source) == pool.repo for source in pool.config.sources)
    if configured or pool.config.steps or not pool.repo or os.path.exists(flag):
        return
    from treeward.pool.steps import lockfiles

    with suppress(TreewardError, OSError):  # a hint must not fail a `run`
        if found := lockfiles.find(pool):
            with open(flag, "xb"):
                pool.notify(f"Found {text.some(found)}. To have slots install from that: treeward init")


def mention_identity(pool: SlotPool, leased: LeasedSlot) -> None:
    from treeward.pool import authorship

    if found := authorship.of_slot(pool, leased.record.path):
        pool.notify(f"Warning: {found.found}.\nTo give every checkout those: {found.command}")


def take(pool: SlotPool, request: Request) -> LeasedSlot:
    from treeward.pool.acquire.choose import acquire

    return acquire(pool, request)


def take_as_it_stands(found: Found, holder: str) -> LeasedSlot:
    recover.sweep(found.pool)
    return lease_in_place(found.pool, found.slot, holder)


def environment(leased: LeasedSlot) -> dict[str, str]:
    """For the holder's commands. It has the lease's tag, so they end with the lease."""
    return for_slot(leased.slot, leased.record, new=leased.new)


def spared_names(pool: SlotPool, leased: LeasedSlot) -> list[str]:
    return processes.spared_names(pool, leased.record)


class Visit(NamedTuple):
    path: str
    environment: dict[str, str]
    spare: list[str]  # the programs that are not the visitor's leaks


def visit(found: Found) -> Visit:
    """For somebody who works in a slot without holding it."""
    recover.sweep(found.pool)
    record = found.slot.require()
    if not os.path.isdir(record.path):
        raise TreewardError(
            f"the directory of slot {found.slot.name} is gone: {text.short_path(record.path)}"
        )
    return Visit(
        record.path,
        for_slot(found.slot, record, tag=False),
        processes.spared_names(found.pool, record),
    )


def finish(pool: SlotPool, leased: LeasedSlot, ending: policy.Ending = policy.HOLDER_LEFT) -> Obstacles:
    """The holder is done. Returns why the lease was kept. Raises ConditionFailed if it has ended already."""
    kept = end_lease(pool, leased.slot, ending, Condition(leased.lease.id), leaver=leased.lease.process)
    helping.keep_ready(pool, leased.slot)
    return kept


def leave_subshell(pool: SlotPool, leased: LeasedSlot, ask: Ask) -> None:
    try:
        end_lease(pool, leased.slot, policy.RETURN, Condition(leased.lease.id), ask=ask)
    except WorkKept:
        # The person said no, so no later sweep may free the slot just because their shell has gone.
        with leased.slot.lock():
            record = leased.slot.require()
            if record.lease and record.lease.id == leased.lease.id:
                # A lease with a label stays, so that it can be resumed. Other slots are safe by being dirty.
                lease = record.lease._replace(process=None, supervised=False, subshell=False)
                leased.slot.write(record._replace(lease=lease if lease.holder else None))
                _let_go_of_base(pool, leased.slot, record)
        raise
    helping.keep_ready(pool, leased.slot)


def _let_go_of_base(pool: SlotPool, slot: Slot, record: Record) -> None:
    """git gives a branch to one checkout only, so a slot that was left on the base would withhold it."""

    seen = verdicts.judge(pool, slot, record, Scan(), locked=True, caller_counts=False, history=False)
    branch = seen.inspection.branch if seen.inspection else ""
    # A clone that knows no default branch takes the main checkout's for its base, and still wants main.
    if not (seen.inspection and branch) or branch not in (record.base, "main", "master"):
        return
    # Whoever is still at work there, or comes back to a merge, means the next commit for that branch.
    if seen.besides(Obstacle.DIRTY, Obstacle.UNTRACKED) or seen.inspection.operation:
        return
    if pool.branches.detach(record.path, seen.inspection.head):
        pool.notify(
            f"Worktree left dirty, and taken off {text.printable(branch)} so that other checkouts can use "
            "that branch. No file was changed."
        )


def give_back(
    found: Found,
    condition: Condition,
    *,
    force: bool,
    if_clean: bool = False,
    ask: Ask = lambda question: False,
) -> None:
    """`treeward return`. The sweep comes last, so that it cannot end the very lease that was named."""
    try:
        _return(found, condition, force=force, if_clean=if_clean, ask=ask)
    except WorkKept:
        recover.sweep(found.pool)
        raise
    recover.sweep(found.pool)
    helping.keep_ready(found.pool, found.slot)


def _return(found: Found, condition: Condition, *, force: bool, if_clean: bool, ask: Ask) -> None:
    ending = policy.IF_CLEAN if if_clean else policy.FORCE if force else policy.RETURN
    if kept := end_lease(found.pool, found.slot, ending, condition, ask=ask):
        path = text.short_path(found.slot.require().path)
        raise NotClean(f"worktree not returned: {path} is not clean: {'; '.join(kept.values())}.")


def inherited_lease() -> str | None:
    """The lease that this process's variables name, unless it stands in a slot."""
    return None if slot_at(os.getcwd()) else os.environ.get("TREEWARD_LEASE_ID") or None


class Returned(NamedTuple):
    slots: int
    held: int
    returned: int
    failures: list[TreewardError | OSError]


def give_back_all(pool: SlotPool, *, force: bool, if_clean: bool, ask: Ask) -> Returned:
    from treeward.pool.status import HERE, survey

    with helping.paused([pool]):
        recover.sweep(pool)
    before = pool.slots()  # read first, so that a slot which changes hands is not taken from its new holder
    words = {each.status.name: each.status.status for each in survey(pool, work=False)}
    held = [
        (slot, record)
        for slot, record in before
        if record and words.get(slot.name) not in (None, "available", "damaged", HERE)
        if not (record.intent or (record.lease and record.lease.recovered))
    ]
    returned = 0
    failures: list[TreewardError | OSError] = []
    for slot, record in held:
        try:
            _return(Found(pool, slot), Condition.of(record), force=force, if_clean=if_clean, ask=ask)
            returned += 1
        except ConditionFailed:
            pool.notify(f"Slot {slot.name} has changed hands since it was listed.")
        except (TreewardError, OSError) as error:
            pool.notify(text.failure(error))
            failures.append(error)
    return Returned(len(words), len(held), returned, failures)


def list_slots(pool: SlotPool, *, work: bool = True) -> "list[ListedSlot]":
    from treeward.pool.status import survey

    recover.sweep(pool)
    recover.end_merged_tasks(pool)
    return survey(pool, work=work)


def slot_around(directory: str) -> tuple[Slot, Record] | None:
    """The slot whose checkout contains the directory."""
    slot = slot_at(directory) if directory else None
    record = slot and slot.read()
    return (slot, record) if slot and record and files.within(directory, record.path) else None


def describe(slot: Slot, record: Record, notify: Notify, *, work: bool) -> "ListedSlot":
    """One slot's status, with no sweep."""
    from treeward.pool import status

    return status.describe(SlotPool.of(slot, notify), slot, record, Scan(), work)


def shortfall(pool: SlotPool, wanted: int) -> int:
    """How many slots must be made for `wanted` of them to be available."""
    from treeward.pool.acquire import warm

    with helping.paused([pool]):
        recover.sweep(pool)
        return warm.shortfall(pool, wanted)


def make_slots(pool: SlotPool, count: int, request: Request) -> Iterator[LeasedSlot]:
    from treeward.pool.acquire import warm

    return warm.warm(pool, count, request)


def prune(pool: SlotPool, *, act: bool, orphans: bool, keep_warm: bool) -> "list[Outcome]":
    from treeward.pool.release import prune

    if act:
        store.expire(pool.rescues)
    with helping.paused([pool] if act else []):
        return prune.prune(pool, act=act, orphans=orphans, keep_warm=keep_warm)


def prune_copies(pool: SlotPool, *, act: bool) -> int:
    """Drop the kept copies of steps' outputs, but for each step's last used. Returns how many that is."""
    from treeward.pool.steps import copies

    surplus = copies.surplus(pool, 1)
    if act:
        for copy in surplus:
            copies.drop(copy)
    return len(surplus)


def destroy(targets: list[Found], allowed: frozenset[Obstacle], *, act: bool) -> "list[Outcome]":
    """Remove each slot if all that stands in the way is among the `allowed` kinds of obstacle."""
    from treeward.pool.release import prune

    pools = list({pool.store: pool for pool, _ in targets}.values())
    with helping.paused(pools if act else []):
        for pool in pools:
            recover.sweep(pool)
        return [prune.destroy(pool, slot, allowed, act=act) for pool, slot in targets]


def _rescue_stores(root: str | None, notify: Notify) -> list[str]:
    return [f"{home}/rescue" for home in (root_home(root, notify), pools_home("", None))]


def rescues(root: str | None, notify: Notify, *, set_aside: bool = False) -> list[store.Rescue]:
    """Every rescue that can be read, oldest first. Parked tasks are not among them."""
    found = []
    for entry in store.entries(_rescue_stores(root, notify)):
        if parked.is_parked(entry) or (entry.is_set_aside and not set_aside):
            continue
        try:
            found.append(store.Rescue(entry, entry.read()))
        except TreewardError as error:
            notify(f"{error}\nIts files are in {text.short_path(entry.directory)}")
    return found


def find_rescues(ids: list[str], root: str | None, notify: Notify) -> list[store.Rescue]:
    stores = _rescue_stores(root, notify)
    return [store.Rescue(entry := store.find(stores, each), entry.read()) for each in dict.fromkeys(ids)]


def restore(rescue: store.Rescue, request: Request, root: str | None, notify: Notify) -> LeasedSlot:
    from treeward.pool.rescue.restore import restore

    manifest = rescue.manifest
    request = request._replace(earlier=LeaseRecord("", restored=True))
    # If its repository is gone, a new clone can take the commits from the rescue's bundle.
    places = (manifest.repo, manifest.store) if os.path.isdir(manifest.store) else ()
    place = next(filter(os.path.isdir, places), "") or os.getcwd()
    return restore(
        SlotPool.at(place, root, notify, manifest.flavor if manifest.state else ""), rescue.entry, request
    )


def drop(chosen: list[store.Rescue]) -> list[store.Entry]:
    """Delete the rescues for good. Returns those that hold files which are not ours to delete."""
    for entry, _ in chosen:
        if task := parked.read(entry):
            advice = text.command("treeward", "return", "--force", task.name)
            raise WorkKept(
                f"{entry.id} holds the parked task {text.printable(task.name)}. To end that first: {advice}"
            )
    return store.drop_all(chosen)
