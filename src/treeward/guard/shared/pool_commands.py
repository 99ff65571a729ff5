"""treeward's own commands do not act on another holder's slot or task, and drop no rescue."""

import os

from treeward import files, text, writers
from treeward.errors import TreewardError
from treeward.guard import own_commands, slot_access
from treeward.guard.shared.scene import Scene, describe, working_agents
from treeward.pool import holders, runs
from treeward.pool import slot as slots
from treeward.pool.pool import SlotPool
from treeward.pool.record import Record
from treeward.pool.rescue import parked

_ADVICE = "Name this session's own slot or task, or ask the user."


def check(scene: Scene, directory: str, command: str, names: list[str] | None, root: str) -> None:
    """`names` is None if the command may reach every slot."""
    if command == "rescue drop":
        raise TreewardError(
            "a rescue may be the only copy of somebody's work, so only the user can drop one."
        )
    only_started = own_commands.named(command).only_started
    place = directory if os.path.isdir(directory) else scene.cwd
    pool = scene.pool(place, root)
    listed = [(slot.name, record) for slot, record in scene.slots(place, root) if record]
    if names is None:
        records = [record for _, record in listed]
    elif command == "--resume":
        records = [record for _, record in listed if record.lease and record.lease.holder in names]
    else:
        records = [record for name in names for record in _named(name, directory, listed)]
    for record in records:
        if holder := _other_holder(scene, record, only_started=only_started):
            reach = "may reach" if names is None else "acts on"
            raise TreewardError(f"it {reach} {describe(record.path)}, which {holder}. {_ADVICE}")
    if pool and (scene.slot or only_started) and command != "--resume":
        _require_own_parked(scene, pool, names or [])


def _named(word: str, directory: str, listed: list[tuple[str, Record]]) -> list[Record]:
    """As the command line reads it: a slot's number, a task's name, or a path."""
    for number, record in listed:
        if word == number or (record.lease and word == holders.task_name(record.lease)):
            return [record]
    path = os.path.join(directory, word)
    slot = slots.slot_at(path) if path.startswith("/") and os.path.lexists(path) else None
    record_here = slot and slot.read()
    if record_here is None and word == "." and directory and (inherited := os.environ.get("TREEWARD_DIR")):
        record_here = slot_access.record_of(files.real_path(inherited))
    return [record_here] if record_here else []


def _other_holder(scene: Scene, record: Record, *, only_started: bool) -> str:
    """Why the slot is not this session's to act on, or ""."""
    session, lease = scene.session, record.lease
    agents = working_agents(record)
    if record.path in session.roots or session.tenant.owns(record.path):
        # Subagents in slots have one session between them.
        beside = (
            scene.slot and scene.slot.path != record.path and not files.within(session.origin, record.path)
        )
        return "has a subagent in it" if beside and any(each.subagent for each in agents) else ""
    if _has_started(scene, record):
        return ""
    if (seen := writers.observe(record.path)).state == writers.HELD:
        return f"is being written by {text.printable(seen.holder)}"
    if lease is None:
        return ""
    if living := holders.living(lease):
        return f"is held by {text.printable(lease.holder) or 'another holder'} (pid {living[0].pid})"
    if agents:
        return f"has another agent in it (pid {agents[0].pid})"
    # A session outside the slots may look after tasks that nobody is working on, as its user would.
    unattended = holders.task_name(lease) and not scene.slot
    if unattended and only_started:
        return "this session did not start"
    return "" if unattended else f"is leased to {text.printable(lease.holder) or 'another holder'}"


def _has_started(scene: Scene, record: Record) -> bool:
    """The lease names who began the task, and its run names who has since set it going."""
    slot = slots.slot_at(record.path)
    run = runs.read(slot.directory) if slot and record.lease and record.lease.task else None
    return bool(run and scene.session.tenant.is_among(run.asked_by))


def _require_own_parked(scene: Scene, pool: SlotPool, names: list[str]) -> None:
    for task in parked.every(pool):
        if task.name in names and not scene.session.tenant.has(task.lease):
            raise TreewardError(f"it acts on the parked task {text.printable(task.name)}. {_ADVICE}")
