"""Why a task must not be pushed. It is then as it was, and so is the remote."""

from treeward import text
from treeward.errors import WorkKept
from treeward.pool.pool import SlotPool
from treeward.tasks import readiness
from treeward.tasks.lineage import Line, Lineage
from treeward.tasks.pull_requests.github import Found
from treeward.tasks.pull_requests.last_seen import Entry
from treeward.tasks.pull_requests.places import Places, destination
from treeward.tasks.pull_requests.replacing import Past
from treeward.tasks.refusals import NotLanded
from treeward.tasks.task import Task
from treeward.vcs.branches import Destination, Own
from treeward.vcs.history.commits import Commits
from treeward.vcs.protocol import Inspection


def require_target(
    pool: SlotPool, places: Places, task: Task, history: Lineage, line: Line, target: str
) -> str:
    """Returns the remote's commit of the branch that the request is to aim at."""
    base = text.printable(line.base)
    if history.base(line.base).gone:
        another = text.command("treeward", "run", task.name, "--base", "BRANCH", "--", "true")
        raise WorkKept(f"its base, {base}, no longer exists. To give it another: {another}")
    there, timeout = Destination(places.remote, f"refs/heads/{target}"), pool.config.fetch_timeout
    # A clone may fetch only some branches.
    if tip := pool.branches.tips(target, places.remote).remote or places.publisher.tip_now(there, timeout):
        return tip
    if parent := history.task_on(line.base):
        both = text.command("treeward", "pr", parent.lease.task.name, task.name)
        raise WorkKept(f"it is stacked on {base}, which has not been pushed. To push both: {both}")
    raise WorkKept(f"{text.printable(places.remote)} has no branch {text.printable(target)}; push that first")


def require_settled(pool: SlotPool, task: Task, line: Line, message: str) -> Inspection:
    """Commits can be pushed while an agent works, but its files are not committed behind its back."""
    path, branches = task.record.path, pool.branches
    seen = pool.repository.checkout(path, task.record.worktree_id).inspect(exclusive=False)
    if task.record.intent:
        raise WorkKept("a command was interrupted there; see `treeward status`")
    readiness.require_nothing_under_way(pool, seen)
    if not seen.head or seen.branch in ("", line.base, pool.base().name):
        raise WorkKept("it is not on a branch of its own")
    if pool.traits.has_submodules:
        readiness.require_no_stale_submodule(seen)
        readiness.require_no_work_in_submodule(seen)
    if paths := [*seen.changed, *seen.untracked]:
        if not (message or branches.description(seen)):
            commit = text.command("treeward", "pr", task.name, "-m", "MESSAGE")
            raise WorkKept(
                f"it has uncommitted work: {text.some(paths, 10)}. To commit and push it: {commit}"
            )
        try:
            readiness.require_no_agent_at_work(task)
        except NotLanded:
            raise WorkKept("something is still at work there, so its files were not committed") from None
        if pool.traits.has_submodules:
            readiness.require_no_new_repository(path, branches.work_from(path, seen), seen.untracked)
    return seen


def require_fit(pool: SlotPool, task: Task, history: Lineage, line: Line, own: Own) -> None:
    base, commits = history.base(line.base), Commits(pool.branches, line.path)
    if not own.commits:
        raise WorkKept("it has no commits of its own")
    if history.is_merged(line, own):
        raise WorkKept(f"{text.printable(base.name)} has its work already")
    if problem := pool.branches.unfit(own, base.name, base.tips, squash=False, push=True):
        raise WorkKept(problem)
    # The base is not pushed, so its own commits are not looked at.
    only_local = base._replace(tips=base.tips._replace(remote=""))
    readiness.require_usable_content(pool, commits, line.path, only_local, own, push=True)


def require_nothing_withdrawn(pool: SlotPool, task: Task, line: Line, own: Own, public: list[str]) -> None:
    """The base may have dropped them for good reason, as with a secret. `public` are the remote's commits."""
    unpublished = Commits(pool.branches, line.path).between(public, own.begins) if own.left_out else []
    if dropped := set(unpublished).intersection(own.left_out):
        count, sync = text.count(len(dropped), "commit"), text.command("treeward", "sync", task.name)
        raise WorkKept(
            f"it is built on {count} that {text.printable(line.base)} lacks. To leave that out: {sync}"
        )


def require_nothing_lost(pool: SlotPool, task: Task, past: Past, entry: Entry, own: Own, there: str) -> None:
    branches, to = pool.branches, destination(entry)
    where, known_as = text.printable(to.name), branches.remote_name(to.branch, to.remote)
    if there and (lost := past.lost_with(there)):
        count, merge = text.count(len(lost), "commit"), text.command(*branches.merge_command(known_as))
        if not (entry.adopted or entry.pushed or past.shares_work_with(there)):
            rename = text.command("treeward", "rename", task.name, "NAME")
            raise WorkKept(
                f"{where} has {count}, and none of this task's. To give the task another branch: {rename}"
            )
        if set(lost).intersection(past.never_had(there)):
            sync = text.command("treeward", "sync", task.name)
            raise WorkKept(f"{where} has {count} that it lacks. To take that in: {sync}")
        names = text.some([commit[:10] for commit in lost])
        raise NotLanded(
            f"it has dropped {names}, which somebody else pushed to {where}",
            fix=f"Take that in with: {merge}",
        )
    # A jj workspace may be in the middle of its commits, or a child may have landed on its bookmark.
    tip = branches.tips(entry.branch, "").local
    is_behind = tip not in ("", own.head) and not pool.repository.commits_ahead(own.head, tip)
    if is_behind or (tip not in ("", own.head, there) and past.lost_with(tip)):
        catch_up = text.command(*branches.merge_command(entry.branch))
        raise NotLanded(
            "its bookmark has commits that its working copy lacks", fix=f"Take that in with: {catch_up}"
        )


def require_own_branch(pool: SlotPool, places: Places, entry: Entry, target: str) -> None:
    """A request may lead from the default branch to a release's."""
    to = destination(entry)
    if to.remote in (pool.remote, places.remote) and to.branch in (target, pool.base().name):
        raise WorkKept(
            f"its push would go to {text.printable(to.name)}, which only `treeward land --push` moves"
        )


def require_need_of_another(pool: SlotPool, places: Places, entry: Entry, own: Own, found: Found) -> None:
    """`found` is the task's request, which is no longer open."""
    if is_merged := found.request.state == "merged":
        places.obtain(found)
    if entry.adopted or (is_merged and not pool.repository.commits_ahead(own.head, found.commit)):
        raise WorkKept(f"its request, #{found.request.number}, is {found.request.state}")
