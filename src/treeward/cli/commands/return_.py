"""Give a slot back: end its processes, rescue what exists nowhere else, and reset it."""

import argparse
from contextlib import suppress

from treeward import text
from treeward.cli import output, target
from treeward.errors import TreewardError
from treeward.pool import operations
from treeward.pool.operations import Condition, IsParked, SlotPool


def configure(parser: argparse.ArgumentParser) -> None:
    flag = parser.add_argument
    flag("slots", nargs="*", metavar="slot", help=target.SLOT_HELP)
    manner = parser.add_mutually_exclusive_group().add_argument
    manner("--force", action="store_true", help="do not ask; unfinished work goes to the rescue")
    manner(
        "--if-clean",
        action="store_true",
        help="only if it has no changes, unpushed commits or processes; else exit 4",
    )
    flag("--if-lease-id", metavar="ID", help="only if the slot's lease has this id")
    flag("--if-lease-holder", metavar="LABEL", help="only if the slot is leased under this label")
    flag("--all", action="store_true", help="every held slot of this repository")
    target.add_root(parser)


def run(arguments: argparse.Namespace) -> int:
    condition = Condition(arguments.if_lease_id, arguments.if_lease_holder)
    if condition.lease_id == "":
        raise TreewardError("--if-lease-id needs an id")
    if arguments.all:
        if arguments.slots or condition != Condition():
            raise TreewardError("--all takes no slot, --if-lease-id or --if-lease-holder")
        return _return_all(target.here(arguments), arguments)
    if len(arguments.slots) < 2:
        return _return_one(next(iter(arguments.slots), None), condition, arguments)
    if condition != Condition():
        raise TreewardError("--if-lease-id and --if-lease-holder are for one slot")
    return _return_several(list(dict.fromkeys(arguments.slots)), arguments)


def _return_several(words: list[str], arguments: argparse.Namespace) -> int:
    """One that is kept does not hold up the next. A mistyped name stops all."""
    for word in words:
        with suppress(IsParked):
            target.slot(arguments, word)
    statuses = []
    for word in words:
        try:
            _return_one(word, Condition(), arguments, f"Returned {text.printable(word)}.")
        except (TreewardError, OSError) as error:
            output.say(text.failure(error))
            statuses.append(getattr(error, "exit_code", 1))
    return min(statuses, default=0)


def _return_one(
    word: str | None,
    condition: Condition,
    arguments: argparse.Namespace,
    done: str = "Worktree returned to pool.",
) -> int:
    try:
        found = target.slot(arguments, word)
    except IsParked:
        if word is None or condition != Condition() or arguments.if_clean:
            raise
        from treeward.tasks import operations as tasks  # slow to load, and seldom needed

        tasks.end(target.here(arguments), word, force=arguments.force)
        return 0
    if word is None and condition.lease_id is None:
        # An editor or tmux that was started in a lease hands its variables on long after the lease has ended.
        condition = condition._replace(lease_id=operations.inherited_lease())
    operations.give_back(
        found, condition, force=arguments.force, if_clean=arguments.if_clean, ask=output.confirm_by_default
    )
    output.say(done)
    return 0


def _return_all(pool: SlotPool, arguments: argparse.Namespace) -> int:
    slots, held, returned, failures = operations.give_back_all(
        pool, force=arguments.force, if_clean=arguments.if_clean, ask=output.confirm_by_default
    )
    output.say(
        f"Returned {returned} of {held} held worktree(s); {held - returned} skipped; {slots - held} not held."
    )
    return min((getattr(error, "exit_code", 1) for error in failures), default=0)
