"""Checks of a repository, of the pools under a root, and of the rescues."""

import os
from collections.abc import Iterable, Iterator

from treeward import text
from treeward.cli.checkup import BROKEN, OK, WARNING, Check
from treeward.errors import TreewardError
from treeward.pool import adoption, hooks, placement, reclaim, rescue, survey
from treeward.pool import site as sites
from treeward.pool.record import Record
from treeward.pool.site import Site
from treeward.pool.survey import SlotStatus
from treeward.process import identity
from treeward.vcs import trees


def repository(site: Site) -> Iterator[Check]:
    placement.check(site)
    source = f"the remote {site.remote}" if site.remote else "no remote"
    place, base = text.short_path(site.repo or site.store), text.printable(site.base().name)
    yield Check("repository", OK, f"{place}, with the base {base} and {source}")


def trust(site: Site) -> Iterator[Check]:
    names = [name for name, lines in (site.config.repo_hooks or {}).items() if lines]
    if names and hooks.is_trusted(site):
        yield Check("hooks", OK, f"trusted: {text.some(names)}")
    elif names:
        yield Check("hooks", WARNING, f"not trusted, so not run: {text.some(names)}", "treeward trust")


def treehouse(site: Site) -> Iterator[Check]:
    found = adoption.plan(site)
    waiting = [each for each in found if each.action == adoption.ADOPT]
    if both := [each.name for each in waiting if not each.record]:
        detail = f"treehouse could hand out treeward's slot {text.some(both)}"
        yield Check("import", BROKEN, detail, "treeward import --yes")
    for pool in dict.fromkeys(each.pool for each in waiting if each.record):
        slots = text.count(sum(each.pool == pool for each in waiting if each.record), "slot")
        detail = f"treehouse has {slots} of this clone in {text.short_path(pool)}"
        yield Check("import", WARNING, detail, "treeward import")
    for each in found:
        if each.action == adoption.SKIP:
            yield Check("import", WARNING, f"cannot adopt {text.short_path(each.path)}: {each.note}")


def every_pool(home: str, seen_warnings: Iterable[str]) -> Iterator[Check]:
    notices: list[str] = []
    found = sites.every_site(home, notices.append)
    if notices:  # a slot that was being removed is gone by now
        notices.clear()
        found = sites.every_site(home, notices.append)
    misspelt = {warning for site in found for warning in site.config.warnings}
    yield from (Check("config", WARNING, each) for each in sorted(misspelt.difference(seen_warnings)))
    yield from (Check("pool", BROKEN, notice) for notice in notices if notice not in misspelt)
    for site in found:
        yield from _pool(site)


def _pool(site: Site) -> Iterator[Check]:
    place = text.short_path(site.repo or site.store)
    records = {slot.name: record for slot, record in site.slots()}
    listed = {each.name: each for each in survey.survey(site)}
    # A command states its intent first, so a slot that it touched meanwhile has another record by now.
    after = {slot.name: record for slot, record in site.slots() if os.path.lexists(slot.record_file)}
    records = {name: record for name, record in records.items() if name in after and after[name] == record}
    listed = {name: each for name, each in listed.items() if name in records}
    words = [each.status for each in listed.values()]
    tally = ", ".join(f"{words.count(word)} {word}" for word in sorted(set(words)))
    troubles = [
        Check("slot", trouble[0], f"slot {name} of {place}: {trouble[1]}", trouble[2])
        for name, record in records.items()
        if (trouble := _trouble(site, record, listed.get(name)))
    ]
    yield Check("pool", WARNING if troubles else OK, f"{place}: {tally or 'empty'}")
    yield from troubles


def _trouble(site: Site, record: Record | None, status: SlotStatus | None) -> tuple[str, str, str] | None:
    """How grave it is, what it is, and the next step."""
    sweep = f"{text.command('cd', site.repo or site.store)} && treeward status"
    if status and (status.status == "damaged" or status.branch_error):
        return BROKEN, status.reason, status.next_step or sweep
    if status and (status.next_step or status.recovery_reason):
        reason = status.reason.removesuffix(f"; {status.next_step}")
        return WARNING, reason, status.next_step or sweep
    if record and record.intent:
        if record.intent.actor and identity.liveness(record.intent.actor) == identity.GONE:
            return WARNING, "a command was interrupted here; the next one finishes its work", sweep
    elif record and record.lease and reclaim.is_abandoned(record.lease):
        return WARNING, "its holder is gone; the next command frees it if its work is safe", sweep
    return None


def rescues(homes: Iterable[str]) -> Iterator[Check]:
    entries = rescue.entries(f"{home}/rescue" for home in homes)
    for entry in entries:
        try:
            entry.read()
        except TreewardError as error:
            if entry.exists():  # else it has just been dropped
                yield Check("rescues", WARNING, str(error), f"look in {text.short_path(entry.directory)}")
    if not entries:
        yield Check("rescues", OK, "none")
        return
    size = text.size(sum(trees.size(entry.directory) for entry in entries))
    stores = dict.fromkeys(text.short_path(os.path.dirname(entry.directory)) for entry in entries)
    detail = f"{text.count(len(entries), 'rescue')}, {size}, in {' and '.join(stores)}"
    yield Check("rescues", OK, detail, "treeward rescue list")
