"""Show each slot: who holds it, what work is in it, and what to do if it is stuck."""

import argparse
import os

from treeward import text
from treeward.cli import output, target
from treeward.errors import TreewardError
from treeward.interop import treehouse
from treeward.pool import operations
from treeward.pool.operations import SlotPool
from treeward.pool.status import ListedSlot, SlotStatus

_OMITTED_WHEN_EMPTY = (
    "detached",
    "branch_error",
    "lock_error",
    "recovery_reason",
    "recovery_backup",
    "flavor",
    "task",
)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print an array with an object for each slot")
    parser.add_argument("--all", action="store_true", help="every pool under the root")
    target.add_root(parser)


def run(arguments: argparse.Namespace) -> int:
    # treehouse's clients poll for this, and it has no key for a leased slot's changes.
    work = os.isatty(1) or (arguments.json and not treehouse.is_command())
    pools = [(pool, operations.list_slots(pool, work=work)) for pool in target.pools(arguments)]
    if arguments.json:
        output.emit_json([as_json(slot.status) for _, slots in pools for slot in slots])
        return 0
    for pool, slots in pools:
        if os.isatty(1):
            from treeward.cli.render import status_table

            status_table.show(pool, _base(pool), slots, by_number=not (arguments.all or arguments.root))
            continue
        if arguments.all:
            output.report(f"pool  {text.short_path(pool.repo or pool.store)}")
        output.report("\n".join([f"base  {'  '.join(_base(pool))}", *map(row, slots)]))
    if not any(slots for _, slots in pools):
        output.say("No worktrees in pool.")
    return 0


def as_json(slot: SlotStatus) -> dict[str, object]:
    fields = {**slot._asdict(), "processes": [{"pid": pid, "name": name} for pid, name in slot.processes]}
    return {key: value for key, value in fields.items() if value or key not in _OMITTED_WHEN_EMPTY}


def _base(pool: SlotPool) -> tuple[str, str]:
    try:
        name = pool.base().name
    except TreewardError as error:
        return text.printable(pool.config.base_branch or "?"), f"(cannot be resolved: {error})"
    return text.printable(name), "(configured)" if pool.config.base_branch else "(repository default)"


def row(listed: ListedSlot) -> str:
    slot = listed.status
    kept = f"kept leased: {slot.recovery_reason}" if slot.lease_id else slot.recovery_reason
    notes = (
        (slot.branch, f"[{slot.branch}]"),
        (slot.detached, "(detached)"),
        (slot.branch_error, f"(branch unreadable: {slot.branch_error})"),
        (slot.lock_error, f"({slot.lock_error})"),
        (slot.task, f"(task {slot.task})"),
        (slot.lease_holder and slot.lease_holder != slot.task, f"(held by {slot.lease_holder})"),
        (slot.recovery_reason, f"(recovery held: {kept})"),
        (
            slot.recovery_backup,
            f"(recovered untracked files kept in {text.short_path(slot.recovery_backup)})",
        ),
        (slot.status == "damaged", f"({listed.problem})"),
        (listed.advice and not slot.recovery_reason, f"({slot.next_step})"),
    )
    shown = "".join(f"  {text.printable(note)}" for present, note in notes if present)
    row = f"{slot.name:<4}  {slot.status:<11}  {text.short_path(slot.path)}{shown}"
    processes = ", ".join(f"{text.printable(name)} ({pid})" for pid, name in slot.processes)
    return f"{row}\n{'':19}{processes}" if processes else row
