"""Checks of a repository, of the pools under a root, and of the rescues."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress

from treeward import files, text
from treeward.doctor import BROKEN, OK, WARNING, Check
from treeward.errors import TreewardError
from treeward.migrate.treehouse import adopt
from treeward.pool import authorship, hooks, status
from treeward.pool.acquire import create
from treeward.pool.pool import SlotPool, every_pool
from treeward.pool.record import Record
from treeward.pool.recovery import recover
from treeward.pool.rescue import store
from treeward.pool.slot import Slot
from treeward.pool.status import ListedSlot
from treeward.pool.steps import copies, installers, ready
from treeward.process import identity
from treeward.vcs import trees


def repository(pool: SlotPool) -> Iterator[Check]:
    create.check_template(pool)
    source = f"the remote {pool.remote}" if pool.remote else "no remote"
    place, base = text.short_path(pool.repo or pool.store), text.printable(pool.base().name)
    yield Check("repository", OK, f"{place}, with the base {base} and {source}")


def identities(pool: SlotPool) -> Iterator[Check]:
    paths = [each.path for each in pool.repository.registrations() if each.slot and os.path.isdir(each.path)]
    found = [authorship.of_slot(pool, path) for path in paths] or [authorship.of_future_slots(pool)]
    for each in dict.fromkeys(filter(None, found)):
        yield Check("identity", WARNING, each.found, each.command)


def trust(pool: SlotPool) -> Iterator[Check]:
    names = [name for name, lines in (pool.config.repo_hooks or {}).items() if lines]
    names += ["prepare"] if pool.config.repo_steps else []
    names += ["env"] if pool.config.repo_env else []
    names += ["agents"] if pool.config.repo_agents else []
    if names and hooks.is_trusted(pool):
        yield Check("hooks", OK, f"trusted: {text.some(names)}")
    elif names:
        yield Check("hooks", WARNING, f"not trusted, so not run: {text.some(names)}", "treeward trust")


def treehouse(pool: SlotPool) -> Iterator[Check]:
    found = adopt.plan(pool)
    waiting = [each for each in found if each.action == adopt.ADOPT]
    if both := [each.name for each in waiting if not each.record]:
        detail = f"treehouse could hand out treeward's slot {text.some(both)}"
        yield Check("import", BROKEN, detail, "treeward import --yes")
    for their_pool in dict.fromkeys(each.pool for each in waiting if each.record):
        slots = text.count(sum(each.pool == their_pool for each in waiting if each.record), "slot")
        detail = f"treehouse has {slots} of this clone in {text.short_path(their_pool)}"
        yield Check("import", WARNING, detail, "treeward import")
    for each in found:
        if each.action == adopt.SKIP:
            yield Check("import", WARNING, f"cannot adopt {text.short_path(each.path)}: {each.note}")


def under(home: str, seen_warnings: Iterable[str]) -> Iterator[Check]:
    notices: list[str] = []
    found = every_pool(home, notices.append)
    if notices:  # a slot that was being removed is gone by now
        notices.clear()
        found = every_pool(home, notices.append)
    misspelt = {warning for pool in found for warning in pool.config.warnings}
    yield from (Check("config", WARNING, each) for each in sorted(misspelt.difference(seen_warnings)))
    yield from (Check("pool", BROKEN, notice) for notice in notices if notice not in misspelt)
    for pool in found:
        yield from _pool(pool)


def _pool(pool: SlotPool) -> Iterator[Check]:
    place = text.short_path(pool.repo or pool.store)
    records = {slot.name: record for slot, record in pool.slots()}
    listed = {each.status.name: each for each in status.survey(pool)}
    # A command states its intent first, so a slot that it touched meanwhile has another record by now.
    after = {slot.name: record for slot, record in pool.slots() if os.path.lexists(slot.record_file)}
    records = {name: record for name, record in records.items() if name in after and after[name] == record}
    listed = {name: each for name, each in listed.items() if name in records}
    words = [each.status.status for each in listed.values()]
    tally = ", ".join(f"{words.count(word)} {word}" for word in sorted(set(words)))
    troubles = [
        trouble._replace(detail=f"slot {name} of {place}: {trouble.detail}")
        for name, record in records.items()
        if (trouble := _trouble(pool, Slot(f"{pool.directory}/{name}"), record, listed.get(name)))
    ]
    yield Check("pool", WARNING if troubles else OK, f"{place}: {tally or 'empty'}")
    yield from troubles
    if kept := copies.summary(pool):
        yield Check("steps", OK, f"{place}: {kept}")
    for step in pool.config.steps:
        if reason := installers.is_shared(step) and copies.why_unshared(pool, step):
            yield Check("steps", OK, f"each slot of {place} runs {text.printable(step.run)} itself: {reason}")
    if pool.config.keep_ready and (cause := files.read_bytes(f"{pool.directory}/{ready.FAILED}")):
        detail = f"no slot of {place} could be made ready: {os.fsdecode(cause)}"
        yield Check("keep_ready", WARNING, detail, text.command("cat", f"{pool.directory}/{ready.LOG}"))


def _was_interrupted(slot: Slot, record: Record) -> bool:
    """A command holds the slot's lock for as long as its intent stands, in whichever PID namespace."""
    actor = record.intent and record.intent.actor
    if actor and (state := identity.liveness(actor)) != identity.UNKNOWN:
        return state == identity.GONE
    with suppress(OSError):  # a read-only pool
        if lock := slot.try_lock():
            with lock:
                return slot.peek() == record
    return False


def _trouble(pool: SlotPool, slot: Slot, record: Record | None, listed: ListedSlot | None) -> Check | None:
    sweep = f"{text.command('cd', pool.repo or pool.store)} && treeward status"
    if listed and (listed.status.status == "damaged" or listed.status.branch_error):
        return Check("slot", BROKEN, listed.problem, str(listed.advice or sweep))
    if listed and listed.advice:
        return Check("slot", WARNING, listed.problem, str(listed.advice))
    if record and record.intent:
        if _was_interrupted(slot, record):
            return Check(
                "slot", WARNING, "a command was interrupted here; the next one finishes its work", sweep
            )
    elif record and record.lease and recover.is_abandoned(record.lease):
        if record.lease.task or record.lease.finished:
            return None
        return Check(
            "slot", WARNING, "its holder is gone; the next command frees it if its work is safe", sweep
        )
    return None


def rescues(homes: Iterable[str]) -> Iterator[Check]:
    entries = store.entries(f"{home}/rescue" for home in homes)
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
    if aside := sum(entry.is_set_aside for entry in entries):
        detail += f"; {aside} set aside, for {store.DAYS_SET_ASIDE} days"
    yield Check("rescues", OK, detail, "treeward rescue list --all" if aside else "treeward rescue list")
