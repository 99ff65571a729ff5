"""Why a task must not land: what is going on in it, what its commits hold, and what is in the base's way."""

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from treeward import files, text, writers
from treeward.pool import holders
from treeward.pool.activity import IDLE, WAITING, WORKING
from treeward.pool.pool import SlotPool
from treeward.pool.release import processes
from treeward.pool.rescue import parked
from treeward.pool.runs import QUEUED
from treeward.process.residents import Scan
from treeward.tasks import force_pushes, refusals, states
from treeward.tasks.lineage import Base, Line, Lineage
from treeward.tasks.refusals import NotLanded
from treeward.tasks.task import Task
from treeward.vcs.branches import Own, Work
from treeward.vcs.history import vetting
from treeward.vcs.history.commits import Commits
from treeward.vcs.protocol import Inspection
from treeward.vcs.sharing import settings

_SOMETHING = "something is at work there"


def require_working_clone(pool: SlotPool) -> None:
    """git would move the base without its files, and treeward would not find the repository's checks."""
    if settings.is_wrongly_bare(pool.store):
        where = text.short_path(os.path.dirname(pool.store))
        mend = text.command("git", "-C", pool.store, "config", "core.bare", "false")
        raise NotLanded(f"core.bare is true, so git does not work in {where}", advice=f"To mend that: {mend}")


def require_no_agent_at_work(task: Task) -> None:
    if busy := who_is_at_work(task):
        until = "that has stopped" if busy.startswith(_SOMETHING) else "its turn has ended"
        raise NotLanded(f"{busy}. Land it once {until}")


def who_is_at_work(task: Task) -> str:
    """In words, or "" if nobody is but the caller."""
    scan, agents = Scan(), states.living_agents(task)
    ours = [each.pid for each in holders.living(task.lease)]
    if agents:
        busy = any(each.state != IDLE and not scan.descends_from(each.pid) for each in agents)
    else:
        busy = states.of(task, scan) in (WORKING, WAITING) and not any(map(scan.descends_from, ours))
    if busy and not agents and (others := scan.others(scan.inside(task.record.path))):
        return f"{_SOMETHING}: {processes.names(others)}"
    if not busy:
        return ""
    now = {each.state for each in agents}
    if WAITING in now:
        return "its agent is waiting for an answer"
    return "it is queued, and its agent has yet to work" if QUEUED in now else "its agent is at work"


def require_no_new_repository(root: str, work: Work, untracked: list[str]) -> None:
    """git would commit a pointer to a commit that no other clone can fetch, and none of the files."""
    inner = (path for path in work.paths if os.path.lexists(f"{root}/{path}/.git"))
    if found := [path for path in inner if any(files.within(path, each.rstrip("/")) for each in untracked)]:
        raise _another_repository(found)


def require_no_work_in_submodule(seen: Inspection) -> None:
    """`-m` commits only in the task's own repository."""
    if edited := vetting.submodules_around(seen, [*seen.changed, *seen.untracked]):
        names = text.some(edited, 10)
        fix = f"Commit and push the changes inside {names}, or undo them."
        raise NotLanded(f"it has uncommitted work in its submodule {names}", tuple(edited), fix)


def require_no_stale_submodule(seen: Inspection) -> None:
    if stale := vetting.stale_submodules(seen):
        names, update = text.some(stale, 10), text.command("git", "submodule", "update", "--", *stale)
        fix = f"Unless you mean to move {names} back, and so git add it, run: {update}"
        raise NotLanded(
            f"its submodule {names} is behind the commit that is pinned for it", tuple(stale), fix
        )


def require_bases_together(pool: SlotPool, line: Line, base: Base, own: Own, *, push: bool) -> None:
    """On a base that has diverged, a task lands without the remote's commits, unless it was put on them."""
    was_put_there = own.left_out and (line.lease.task.given or not line.lease.task.on_default)
    if base.diverged and (push or was_put_there):
        name, remote = text.printable(base.name), text.printable(pool.remote)
        need = "a push needs" if push else "it is built on"
        reason = f"{name} and {remote}/{name} have diverged, and {need} commits that your {name} lacks"
        raise NotLanded(reason, advice=refusals.pull_advice(pool, base))


def require_nothing_withdrawn(pool: SlotPool, lineage: Lineage, base: Base, head: str) -> None:
    """A push must not publish again what a force-push has taken off the remote."""
    if refusal := force_pushes.of_base(pool, lineage, base, head):
        raise refusal


def _another_repository(paths: list[str]) -> NotLanded:
    names = text.some(paths, 10)
    fix = f"Move out or ignore the repository in {names}, or make it a submodule."
    return NotLanded(f"it has another git repository in {names}", tuple(paths), fix)


def require_usable_content(
    pool: SlotPool, commits: Commits, root: str, base: Base, own: Own, *, push: bool
) -> None:
    """What lands must work in other checkouts too."""
    git, branches = commits.git, pool.branches
    entries = vetting.changed_entries(git, commits.fork(own), own.head)
    if links := vetting.links_into_checkouts(git, root, entries):
        path, target = next(iter(links.items()))
        reason = f"it would commit {text.printable(path)}, a link to {text.short_path(target)}"
        fix = (
            f"Take the link {text.some(list(links), 10)} out of the work, or have git ignore it "
            "by a rule with no slash at the end."
        )
        raise NotLanded(f"{reason}, which is in a checkout on this machine", tuple(links), fix)
    if not pool.traits.has_submodules:
        return
    limits = commits.limits(pool.config.fetch_timeout)
    # Commits that only the base's own checkout has will do until the base is pushed.
    lender = "" if push else branches.checkout_of(base.name) if vetting.has_pins(entries) else ""
    for pin in vetting.unfetchable_pins(git, own.head, entries, root, lender, limits):
        if not pin.is_declared:
            raise _another_repository([pin.path])
        fix = f"In the submodule {pin.path}, push commit {pin.commit[:12]} to a branch of its remote."
        raise NotLanded(_unfetchable("it", pin), (pin.path,), fix)
    if push and base.tips.remote:
        unpushed = vetting.changed_entries(git, base.tips.remote, base.onto)
        for pin in vetting.unfetchable_pins(git, base.onto, unpushed, pool.repo or root, "", limits):
            if pin.is_declared and all(each.path != pin.path for each in entries):
                raise NotLanded(
                    f"{_unfetchable(text.printable(base.name), pin)}. Push that first", (pin.path,)
                )


def _unfetchable(owner: str, pin: vetting.Pin) -> str:
    return (
        f"{owner} points the submodule {text.printable(pin.path)} at {pin.commit[:12]}, "
        "which cannot be fetched from that submodule's remote"
    )


class Pushed(NamedTuple):
    """A remote branch of the task's."""

    name: str
    tip: str
    commits: list[str]  # those that somebody else has added, and that the task lacks


def remote_branches(
    pool: SlotPool, commits: Commits, lineage: Lineage, line: Line, own: Own
) -> Iterator[Pushed]:
    branch, base = line.lease.branch, lineage.base(line.base)
    for name, tip, is_followed, _ in pool.branches.published(branch, pool.remote) if branch else ():
        earlier = [each.pushed for each in lineage.events if each.branch == branch and each.is_done]
        beyond_base = commits.between([*base.tips, *own.begins, *earlier], [tip])
        if not beyond_base:
            continue
        theirs = []
        if not commits.contains([own.head], tip):
            unknown = set(commits.between(lineage.had(line, own), [tip]))
            theirs = [commit for commit in beyond_base if commit in unknown]
        # A branch that shares no commit with the task may be a stranger's, of the same name.
        is_related = is_followed or len(theirs) < len(beyond_base)
        if not theirs or (is_related and not pool.repository.is_merged(tip, [own.head, *base.tips.commits])):
            yield Pushed(name, tip, theirs)


def pushed_by_others(
    pool: SlotPool, commits: Commits, lineage: Lineage, line: Line, own: Own
) -> list[Pushed]:
    return [each for each in remote_branches(pool, commits, lineage, line, own) if each.commits]


def require_all_that_was_pushed(
    pool: SlotPool, commits: Commits, lineage: Lineage, line: Line, own: Own
) -> None:
    """Somebody else's commits on the task's remote branch would be left out with no word."""
    if found := force_pushes.of_task(pool, lineage, line, own):
        raise force_pushes.refusal(pool, lineage.base(line.base), line.lease.task.name, own, found)
    for name, _, theirs in pushed_by_others(pool, commits, lineage, line, own):
        count, merge = text.count(len(theirs), "commit"), text.command(*pool.branches.merge_command(name))
        raise NotLanded(
            f"{text.printable(name)} has {count} that it lacks", fix=f"Take that in with: {merge}"
        )


def require_up_with_its_branch(
    pool: SlotPool, lineage: Lineage, seen: Inspection, besides: Sequence[str] = ()
) -> None:
    """A jj workspace may be in the middle of its commits, or a child may have landed on its bookmark."""
    branches = pool.branches
    tip = branches.tips(seen.branch, "").local if seen.branch else ""
    if tip in ("", seen.head, *besides):
        return
    lacking = Commits(branches, branches.git_dir).between([seen.head], [tip])
    is_behind = not pool.repository.commits_ahead(seen.head, tip)
    if is_behind or set(lacking).intersection(lineage.received(seen.branch)):
        catch_up = text.command(*branches.catch_up_command(seen, seen.branch))
        reason = f"its bookmark has {text.count(len(lacking), 'commit')} that its working copy lacks"
        raise NotLanded(reason, fix=f"Take that in with: {catch_up}")


def require_nothing_under_way(pool: SlotPool, seen: Inspection) -> None:
    if seen.operation and (pool.traits.stops_midway or seen.operation == "merge"):
        raise NotLanded(f"a {seen.operation} is under way there", fix=f"Finish the {seen.operation}.")
    if unmerged := pool.branches.unmerged(seen):
        names = text.some(unmerged, 10)
        fix = f"Resolve the conflicts in {names}, and mark that with git add."
        raise NotLanded(f"it has unresolved conflicts in {names}", tuple(unmerged), fix)


def require_no_parked_work_on(pool: SlotPool, base: Base) -> None:
    """Uncommitted work comes back on the commit that it had, so its task would go on without this one's."""
    if holder := next(
        (each for each in parked.every(pool) if each.lease.branch == base.name and each.changed), None
    ):
        back = text.command("treeward", "resume", holder.name)
        reason = f"its base is the task {text.printable(holder.name)}, which is parked with uncommitted work"
        raise NotLanded(reason, advice=f"To bring that back first: {back}")


def require_room(pool: SlotPool, base: Base, result: str, objects: str = "") -> None:
    if problem := lack_of_room(pool, base, result, objects, then="land"):
        raise NotLanded(problem)


def lack_of_room(pool: SlotPool, base: Base, result: str, objects: str = "", *, then: str) -> str:
    """Why the base must not move, or "". Whoever has it checked out must lose nothing."""
    branches = pool.branches
    path = branches.checkout_of(base.name)
    if not path or result == base.tips.local:
        return ""
    where = f"{text.short_path(path)}, which has {text.printable(base.name)} checked out"
    writer = writers.observe(path)
    if writer.state == writers.HELD and not Scan().descends_from(writer.pid):
        return f"{text.printable(writer.holder)} is writing in {where}"
    if writer.state == writers.UNAVAILABLE and writer.supported:
        return f"it cannot be told whether an agent is writing in {where}"
    problem = branches.in_the_way(path, base.tips.local or base.onto, result, objects)
    return problem and f"in {where}, {problem}. Clear that up there, and {then} again"
