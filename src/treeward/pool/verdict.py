"""The one judgement of a slot, which every command reads."""

import os
from typing import NamedTuple

from treeward import text, writers
from treeward.errors import ProcessUnknown, TreewardError
from treeward.pool.record import Record
from treeward.pool.site import Site
from treeward.pool.slot import Slot
from treeward.process.entry import Process
from treeward.process.residents import Scan
from treeward.vcs import markers
from treeward.vcs.protocol import Checkout, Damaged, Inspection, NoRepository

ORPHANED = "orphaned"
MISSING = "missing"
DAMAGED = "damaged"
UNSEEN = "unseen"  # who is in it cannot be told
IN_USE = "in-use"
UNVERIFIED = "unverified"  # what is in it cannot be told
LOCKED = "locked"
DIRTY = "dirty"
UNTRACKED = "untracked"
UNLANDED = "unlanded"


class Verdict(NamedTuple):
    """The facts of a slot, whoever leases it. With no obstacle, an idle slot is one that `get` takes."""

    slot: Slot
    record: Record
    obstacles: dict[str, str]  # a reason for each kind found, gravest first
    processes: list[Process]  # those inside, less the caller's own
    checkout: Checkout | None = None
    inspection: Inspection | None = None

    def besides(self, *kinds: str) -> dict[str, str]:
        return {kind: reason for kind, reason in self.obstacles.items() if kind not in kinds}

    def reason(self, *besides: str) -> str:
        return next(iter(self.besides(*besides).values()), "")

    def facts(self) -> tuple[Checkout, Inspection]:
        """For acting on the slot. Raises if they are not known."""
        if self.checkout is None or self.inspection is None:
            raise TreewardError(f"slot {self.slot.name} was left as it is: {self.reason(IN_USE)}")
        return self.checkout, self.inspection


def judge(
    site: Site,
    slot: Slot,
    record: Record,
    scan: Scan,
    *,
    locked: bool = False,
    caller_counts: bool = True,
    stop_if_used: bool = False,
    history: bool = True,
    other_base: str = "",
) -> Verdict:
    """`locked` says that the caller holds the slot's lock. Without `history`, landing is not examined."""
    obstacles: dict[str, str] = {}
    checkout = _prove(site, slot, record, obstacles)
    processes = _find_users(record, scan, caller_counts, obstacles)
    verdict = Verdict(slot, record, obstacles, processes, checkout)
    if checkout is None or (obstacles and stop_if_used):
        return verdict
    try:
        inspection = checkout.inspect(exclusive=locked and not obstacles)
        verdict = verdict._replace(inspection=inspection)
        obstacles.update(_unfinished(inspection))
        if history and not _landed(site, record, inspection.head, other_base):
            base = text.printable(record.base or "the base")
            obstacles[UNLANDED] = f"HEAD is not contained in {base} or in any remote branch"
    except (TreewardError, OSError) as error:
        obstacles[UNVERIFIED] = f"it cannot be verified: {error}"
    return verdict


def glance(site: Site, slot: Slot, record: Record, scan: Scan) -> Verdict:
    """For listing a leased slot without its work. Never a ground for acting."""
    obstacles: dict[str, str] = {}
    checkout = _prove(site, slot, record, obstacles)
    verdict = Verdict(slot, record, obstacles, _find_users(record, scan, True, obstacles))
    try:
        seen = checkout.glance() if checkout else None
    except (TreewardError, OSError) as error:
        seen, obstacles[UNVERIFIED] = None, f"it cannot be verified: {error}"
    obstacles.update(_unfinished(seen) if seen else {})
    return verdict._replace(inspection=seen)


def _prove(site: Site, slot: Slot, record: Record, obstacles: dict[str, str]) -> Checkout | None:
    try:
        repository = site.repository
        if markers.slot_of(record.path) not in ("", slot.directory):
            raise Damaged("its record is a copy, and the checkout that it names belongs to another slot")
        if os.path.lexists(record.path):
            return repository.checkout(record.path, record.admin)
        obstacles[MISSING] = "its directory is gone"
    except NoRepository as error:
        if os.path.lexists(record.path) and not markers.is_orphan(record.path):
            obstacles[DAMAGED] = f"{error}, and the directory is no longer a checkout of it"
        else:
            obstacles[ORPHANED] = str(error)
    except (Damaged, OSError) as error:
        obstacles[DAMAGED] = str(error)
    return None


def _find_users(record: Record, scan: Scan, caller_counts: bool, obstacles: dict[str, str]) -> list[Process]:
    try:
        inside = scan.inside(record.path)
        others = scan.others(inside)
    except ProcessUnknown as error:
        obstacles[UNSEEN] = str(error)
        return []
    writer = writers.observe(record.path)
    if others:
        obstacles[IN_USE] = f"it is in use by {text.some([str(each) for each in others])}"
    elif inside and caller_counts:
        obstacles[IN_USE] = "it is in use by this command or its shell"
    elif writer.state == writers.HELD and (caller_counts or not scan.descends_from(writer.pid)):
        obstacles[IN_USE] = f"it is in use by its writer, {text.printable(writer.holder)}"
    elif writer.state == writers.UNAVAILABLE:
        obstacles[UNSEEN] = "its writer lock cannot be observed"
    return others


def _unfinished(inspection: Inspection) -> dict[str, str]:
    found = {}
    if inspection.locks:
        found[LOCKED] = f"git's lock file {text.short_path(inspection.locks[0])} exists"
    work = [f"a {inspection.operation} is under way"] if inspection.operation else []
    work += [f"it has tracked changes: {text.some(inspection.changed, 10)}"] if inspection.changed else []
    if work:
        found[DIRTY] = ", and ".join(work)
    if inspection.untracked:
        found[UNTRACKED] = f"it has untracked files: {text.some(inspection.untracked, 10)}"
    return found


def _landed(site: Site, record: Record, head: str, other_base: str) -> bool:
    if head in ("", record.start):
        return True
    bases = dict.fromkeys((record.base, other_base or site.config.base_branch or record.base))
    return any(site.repository.landed(head, base, site.remote) for base in bases)
