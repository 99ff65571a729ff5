"""`get` without --lease: a shell in a slot, which goes back when the shell ends."""

from treeward import text
from treeward.cli import output, reap, taking
from treeward.errors import WorkKept
from treeward.pool import eviction, holders, hooks, release
from treeward.pool.acquire import acquire
from treeward.pool.request import Request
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
        release.release(site, slot, release.pinned(record), ask=lambda ask: output.confirm(ask, default=True))
    except release.ConditionFailed:
        output.say(f"Not returning {text.short_path(record.path)}: it is no longer this shell's.")
        return 0
    except WorkKept:
        # A labelled slot stays its holder's, to resume. Any other is protected by being dirty.
        release.stand_down(slot, grant.lease.id, keep_lease=bool(grant.lease.holder))
        raise
    output.say("Worktree returned to pool.")
    return int(status in (126, 127) and not _can_run(taking.login_shell()[0]))


def _can_run(shell: str) -> bool:
    import shutil

    return shutil.which(shell) is not None
