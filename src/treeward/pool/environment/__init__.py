"""The environment that hooks and commands get in a slot."""

import os

from treeward.pool.record import Record
from treeward.pool.slot import Slot, slot_at
from treeward.process import tags
from treeward.vcs.variables import CALLERS_CHECKOUT, environment_without


def variables(slot: Slot, record: Record, *, new: bool = False) -> dict[str, str]:
    """What hooks and commands are told about their slot."""
    return {
        "TREEWARD_SLOT": slot.name,
        "TREEWARD_DIR": record.path,
        "TREEHOUSE_DIR": record.path,
        "TREEWARD_MAIN": record.repo,
        "TREEWARD_LEASE_ID": record.lease.id if record.lease else "",
        "TREEWARD_TASK": record.lease.task.name if record.lease else "",
        "TREEWARD_TASK_ID": record.lease.task_id if record.lease else "",
        "TREEWARD_NEW": str(int(new)),
        "TREEWARD_PORT": str(record.port),
    }


def for_slot(
    slot: Slot, record: Record, *, new: bool = False, tag: bool = True, for_step: bool = False
) -> dict[str, str]:
    """The caller's environment, moved to the slot. With the lease's tag, a process ends with the lease."""
    from treeward.pool.environment import compose, moving, table  # most runs of `get` and `return` need none

    moved = moving.moved(environment_without({*CALLERS_CHECKOUT, *table.inherited()}), record)
    moved |= {**variables(slot, record, new=new), "PWD": record.path}
    if for_step:  # what a step makes is the slot's, and stays for later tasks
        moved |= {"TREEWARD_TASK": "", "TREEWARD_TASK_ID": ""}
    moved = compose.named(table.applied(moved, slot, record), slot, record)
    return tags.tagged(moved, record.lease.id) if tag and record.lease else moved


def for_checkout(path: str, task: Record) -> dict[str, str]:
    """For git's hooks in any checkout of the task's repository."""
    from treeward.pool.environment import moving

    slot = slot_at(path)
    if slot and (record := slot.peek()):
        return for_slot(slot, record, tag=False)
    if not os.environ.get("TREEWARD_DIR"):
        return dict(os.environ)
    # The caller is in a slot, and this checkout is the user's own.
    return moving.moved(less_slots_variables(task), task._replace(path=path), is_slot=False)


def less_slots_variables(record: Record) -> dict[str, str]:
    """Our environment without what a slot has added to it. A Compose project that the user named stays."""
    from treeward.pool.environment import compose, table

    added = {*variables(Slot(""), record), compose.OURS, *table.inherited()}
    if os.environ.get(compose.VARIABLE) == os.environ.get(compose.OURS):
        added.add(compose.VARIABLE)
    return environment_without(added)


def changes(slot: Slot, wanted: dict[str, str]) -> tuple[dict[str, str], list[str]]:
    """What a shell must set and unset to have the environment `wanted`, while it stays where it is."""
    from treeward.pool.environment import compose, table

    always = {*variables(slot, slot.require()), compose.VARIABLE, compose.OURS, table.NAMES}
    always.update(wanted.get(table.NAMES, "").split())
    differing = {name for name, value in wanted.items() if name in always or os.environ.get(name) != value}
    return {name: wanted[name] for name in sorted(differing - {"PWD"})}, sorted(
        os.environ.keys() - wanted.keys()
    )
