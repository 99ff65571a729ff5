"""`get` without --lease: a shell in a slot, which goes back when the shell ends."""

from treeward import text
from treeward.cli import options, output
from treeward.cli.commands import reap
from treeward.errors import WorkKept
from treeward.pool import holders, hooks
from treeward.pool.acquire.choose import acquire
from treeward.pool.acquire.request import LeasedSlot, Request
from treeward.pool.pool import SlotPool
from treeward.pool.release import ending, processes


def open_subshell(pool: SlotPool, request: Request) -> int:
    output.say("Setting up worktree...")
    leased = acquire(pool, request._replace(process=holders.own(), supervised=True, subshell=True))
    slot, record = leased.slot, leased.record
    output.say(f"{options.banner('Entered', leased)} Leave this shell to give it back.")
    status = reap.supervise(
        options.login_shell(),
        None,
        directory=record.path,
        environment=hooks.environment(slot, record, new=leased.new),
        spare=processes.spared_names(pool, record),
    )
    try:
        ending.end_lease(pool, slot, ending.RETURN, ending.Condition.of(record), ask=_ask)
    except ending.ConditionFailed:
        output.say(f"Not returning {text.short_path(record.path)}: it is no longer this shell's.")
        return 0
    except WorkKept:
        _stand_down(leased)
        raise
    output.say("Worktree returned to pool.")
    return int(status in (126, 127) and not _can_run(options.login_shell()[0]))


def _ask(question: str) -> bool:
    return output.confirm(question, default=True)


def _stand_down(leased: LeasedSlot) -> None:
    """A person who declined to return a shell's slot does not want it freed for them."""
    with leased.slot.lock():
        record = leased.slot.require()
        if record.lease and record.lease.id == leased.lease.id:
            # A labelled slot stays its holder's, to resume. Any other is protected by being dirty.
            lease = record.lease._replace(process=None, supervised=False, subshell=False)
            leased.slot.write(record._replace(lease=lease if lease.holder else None))


def _can_run(shell: str) -> bool:
    import shutil

    return shutil.which(shell) is not None
