"""`get` without --lease: a shell in a slot, which goes back when the shell ends."""

from treeward import text
from treeward.cli import output, reap, taking
from treeward.errors import WorkKept
from treeward.pool import ending, eviction, holders, hooks
from treeward.pool.acquire import acquire
from treeward.pool.request import Grant, Request
from treeward.pool.site import Site


def open_subshell(site: Site, request: Request) -> int:
    output.say("Setting up worktree...")
    grant = acquire(site, request._replace(process=holders.own(), supervised=True, subshell=True))
    slot, record = grant.slot, grant.record
    output.say(f"{taking.banner('Entered', grant)} Leave this shell to give it back.")
    status = reap.supervise(
        taking.login_shell(),
        None,
        directory=record.path,
        environment=hooks.environment(slot, record, new=grant.new),
        spare=eviction.spared_names(site, record),
    )
    try:
        ending.end_lease(site, slot, ending.RETURN, ending.Condition.of(record), ask=_ask)
    except ending.ConditionFailed:
        output.say(f"Not returning {text.short_path(record.path)}: it is no longer this shell's.")
        return 0
    except WorkKept:
        _stand_down(grant)
        raise
    output.say("Worktree returned to pool.")
    return int(status in (126, 127) and not _can_run(taking.login_shell()[0]))


def _ask(question: str) -> bool:
    return output.confirm(question, default=True)


def _stand_down(grant: Grant) -> None:
    """A person who declined to return a shell's slot does not want it freed for them."""
    with grant.slot.lock():
        record = grant.slot.require()
        if record.lease and record.lease.id == grant.lease.id:
            # A labelled slot stays its holder's, to resume. Any other is protected by being dirty.
            lease = record.lease._replace(process=None, supervised=False, subshell=False)
            grant.slot.write(record._replace(lease=lease if lease.holder else None))


def _can_run(shell: str) -> bool:
    import shutil

    return shutil.which(shell) is not None
