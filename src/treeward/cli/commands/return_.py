"""Give a slot back: end its processes, rescue what exists nowhere else, and reset it."""

import argparse
import os

from treeward import text
from treeward.cli import output, target
from treeward.errors import TreewardError, WorkKept
from treeward.pool import recover
from treeward.pool.pool import SlotPool
from treeward.pool.release import ending
from treeward.pool.slot import slot_at


def configure(parser: argparse.ArgumentParser) -> None:
    flag = parser.add_argument
    flag("slot", nargs="?", help=target.SLOT_HELP)
    flag("--force", action="store_true", help="do not ask; unfinished work goes to the rescue")
    flag("--if-lease-id", metavar="ID", help="only if the slot's lease has this id")
    flag("--if-lease-holder", metavar="LABEL", help="only if the slot is leased under this label")
    flag("--all", action="store_true", help="every held slot of this repository")
    target.add_root(parser)


def run(arguments: argparse.Namespace) -> int:
    condition = ending.Condition(arguments.if_lease_id, arguments.if_lease_holder)
    if condition.lease_id == "":
        raise TreewardError("--if-lease-id needs an id")
    how = ending.FORCE if arguments.force else ending.RETURN
    if arguments.all:
        if arguments.slot is not None or condition != ending.Condition():
            raise TreewardError("--all takes no slot, --if-lease-id or --if-lease-holder")
        return _return_all(target.here(arguments), how)
    pool, slot = target.slot(arguments, arguments.slot)
    if arguments.slot is None and condition.lease_id is None and not slot_at(os.getcwd()):
        # An editor or tmux that was started in a lease hands its variables on long after that has ended.
        condition = condition._replace(lease_id=os.environ.get("TREEWARD_LEASE_ID") or None)
    try:
        ending.end_lease(pool, slot, how, condition, ask=_ask)
    except WorkKept:
        recover.sweep(pool)
        raise
    output.say("Worktree returned to pool.")
    recover.sweep(pool)
    return 0


def _ask(question: str) -> bool:
    return output.confirm(question, default=True)


def _return_all(pool: SlotPool, how: ending.Ending) -> int:
    from treeward.pool import status

    recover.sweep(pool)
    records = {slot.name: (slot, record) for slot, record in pool.slots() if record}
    listed = status.survey(pool, work=False)
    held = [
        records[each.name]
        for each in listed
        if each.name in records and each.status not in ("available", "damaged", status.HERE)
    ]
    held = [(slot, record) for slot, record in held if not (record.lease and record.lease.recovered)]
    held = [(slot, record) for slot, record in held if not record.intent]
    returned, statuses = 0, set()
    for slot, record in held:
        try:
            ending.end_lease(pool, slot, how, ending.Condition.of(record), ask=_ask)
            returned += 1
        except ending.ConditionFailed:
            output.say(f"Slot {slot.name} has changed hands since it was listed.")
        except (TreewardError, OSError) as error:
            output.say(text.failure(error))
            statuses.add(getattr(error, "exit_code", 1))
    skipped, idle = len(held) - returned, len(listed) - len(held)
    output.say(f"Returned {returned} of {len(held)} held worktree(s); {skipped} skipped; {idle} not held.")
    return min(statuses, default=0)
