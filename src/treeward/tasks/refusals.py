"""A landing that was refused, and how to go on from there."""

from treeward import text
from treeward.errors import TreewardError, WorkKept
from treeward.pool.pool import SlotPool
from treeward.tasks.lineage import Base
from treeward.vcs.branches import Own
from treeward.vcs.history.planning import TakenBack


class NotLanded(WorkKept):
    """The task and the base are as they were.

    `fix` is what to ask of the task's agent, and `advice` is for the user. With `flags`, the landing would go
    ahead, which is worth it for `purpose`.
    """

    def __init__(
        self,
        reason: str,
        paths: tuple[str, ...] = (),
        fix: str = "",
        *,
        advice: str = "",
        flags: tuple[str, ...] = (),
        purpose: str = "",
    ) -> None:
        super().__init__(reason)
        self.paths = paths
        self.fix = fix
        self.advice = advice
        self.flags = flags
        self.purpose = purpose


class OnlyPushed(TreewardError):
    """The remote has the task's work, and the local base could not follow."""

    def __init__(self, destination: str, base: str, cause: str) -> None:
        where, name = text.printable(destination), text.printable(base)
        super().__init__(f"it was pushed to {where}, but your {name} did not follow: {cause}")
        self.destination = destination


def uncommitted_work(paths: list[str], *, can_commit: bool = True) -> NotLanded:
    flags = ("-m", "MESSAGE") if can_commit else ()
    reason = f"it has uncommitted work: {text.some(paths, 10)}"
    return NotLanded(reason, tuple(paths), flags=flags, purpose="To commit and land it")


def lost_base(base: Base) -> NotLanded:
    reason = f"its base, {text.printable(base.name)}, no longer exists"
    return NotLanded(reason, flags=("--base", "BRANCH"), purpose="To land its own commits on another")


def taken_back(base: Base, found: TakenBack) -> NotLanded:
    reason = (
        f"{text.printable(base.name)} has had its commit {found.commit[:10]}, "
        f"and has since taken that back in {text.some(found.paths, 10)}"
    )
    fix = f"Drop commit {found.commit[:10]}, which {base.name} has taken back."
    return NotLanded(reason, tuple(found.paths), fix, flags=("--squash",), purpose="To land all of it again")


def pull_advice(pool: SlotPool, base: Base) -> str:
    pull = pool.branches.pull_command(base.name, pool.remote)
    return f"Bring them together first, on {text.printable(base.name)}: {text.command(*pull)}"


def rebase_words(pool: SlotPool, base: Base, own: Own) -> str:
    """What follows "Rebase" in advice. A plain rebase would make others' commits the task's own."""
    branches = pool.branches
    onto = base.name if base.onto == base.tips.local else branches.remote_name(base.name, pool.remote)
    if not own.left_out:
        return f"onto {onto}"
    begin = next((each for each in own.begins if each in own.left_out), own.begins[0])
    return f"only the task's own commits with `{text.command(*branches.rebase_command(onto, begin[:12]))}`"


def conflict(
    pool: SlotPool, base: Base, own: Own, paths: list[str], *, uncommitted: bool, squash_would_do: bool
) -> NotLanded:
    names, rebase = text.some(paths, 10), "Commit the work, rebase" if uncommitted else "Rebase"
    fix, advice = f"{rebase} {rebase_words(pool, base, own)}, and resolve the conflicts in {names}.", ""
    if own.left_out and base.diverged:  # the conflict may be only with what the task has from the remote
        fix, advice = "", pull_advice(pool, base)
    return NotLanded(
        f"it conflicts with {text.printable(base.name)} in {names}",
        tuple(paths),
        fix,
        advice=advice,
        flags=("--squash",) if squash_would_do else (),
        purpose="As one commit it has no conflict",
    )
