"""Starting a task, and going on with one."""

import os
import re
from enum import Enum, auto
from typing import TYPE_CHECKING, NamedTuple

from treeward import files, text
from treeward.errors import TreewardError, VcsError
from treeward.pool import holders, hooks
from treeward.pool.acquire import fetching
from treeward.pool.acquire.choose import acquire
from treeward.pool.acquire.prepare import require_free_branch
from treeward.pool.acquire.request import LeasedSlot, Origin, Request
from treeward.pool.pool import SlotPool
from treeward.pool.record import LeaseRecord, Record, new_lease_id
from treeward.pool.recovery import recover
from treeward.pool.release import policy, processes
from treeward.pool.release.end_lease import end_locked
from treeward.pool.rescue.filling import Filling
from treeward.pool.rescue.parked import Parked
from treeward.pool.task_record import Life, TaskRecord
from treeward.process.identity import Identity
from treeward.tasks import bases, changes, force_pushes, lineage, naming, own_hooks, packages, park
from treeward.tasks import task as tasks
from treeward.tasks.journal import Fate
from treeward.tasks.lineage import Lineage
from treeward.tasks.task import Task
from treeward.vcs import layout, trees
from treeward.vcs.branches import Tips
from treeward.vcs.history.commits import Commits

if TYPE_CHECKING:
    from treeward.tasks.pull_requests.adopting import Adopted, RemoteBranch

MAX_NAME = 200
_REQUEST = re.compile(r"(pr|mr):([0-9]{1,12})")
_REQUESTS = {"pr": "refs/pull/{}/head", "mr": "refs/merge-requests/{}/head"}


class Start(NamedTuple):
    """Where a new task starts, if not at the base."""

    revision: str = ""
    with_changes: bool = False
    place: str = "."  # where the user stands


class How(Enum):
    NEW = auto()
    TAKEN = auto()  # it is new, and its branch is not
    CONTINUED = auto()
    UNPARKED = auto()


class Opened(NamedTuple):
    leased: LeasedSlot
    how: How
    origin: str = ""  # where a new branch starts, if not at the base
    copied: int = 0  # uncommitted files


def open_task(pool: SlotPool, name: str, request: Request, start: Start) -> Opened:
    """Start the task, or go on with it. The holder's process, if any, runs it until `finish` is called."""
    if request.origin.branch not in ("", name):
        raise TreewardError("a task's name is its branch, so it takes no other --branch")
    if start.revision and start.with_changes:
        raise TreewardError("--with-changes starts from your own commit, so it takes no --from")
    source = _remote_branch(pool, name, request)
    name = source.task if source else name
    check_name(pool, name)
    place = files.real_path(start.place)
    request = request._replace(agent=request.agent._replace(directory=_inner(place)))
    pool.create()
    with pool.turn("task", name):
        recover.sweep(pool)
        found = tasks.find(pool, name)
        if found is None and not (start.revision or start.with_changes):
            found = _adopt_restored(pool, name)
        if found is None:
            opened = _create(pool, name, request, start, source)
            return opened._replace(leased=_run_start_hook(pool, opened.leased, held=start.with_changes))
        _require_same_start(found, request, start)
        if request.origin.base:
            if isinstance(found, Task) and found.lease.task:
                _require_not_being_run(found.name, found.lease, request)  # a refused run changes nothing
            found = bases.change(pool, found, request.origin.base)
        if isinstance(found, Parked):
            leased = park.unpark(pool, found, request)
            with leased.slot.lock():
                return Opened(_catch_up(pool, leased, steps=False), How.UNPARKED)
        with found.slot.lock():
            return Opened(
                _catch_up(pool, _go_on(pool, tasks.reread(found), request), steps=True), How.CONTINUED
            )


def _remote_branch(pool: SlotPool, word: str, request: Request) -> "RemoteBranch | None":
    if not any(word.startswith(f"{each}/") or word.endswith(f"@{each}") for each in _remotes(pool)):
        return None
    from treeward.tasks.pull_requests import adopting  # most tasks start without the code for remotes

    pool.create()
    return adopting.remote_branch(pool, word, fetch=request.fetch)


def _remotes(pool: SlotPool) -> list[str]:
    keys = (key for key in pool.repository.git_settings() if key.startswith("remote."))
    return [key.removeprefix("remote.").rpartition(".")[0] for key in keys]


def _adopt_restored(pool: SlotPool, name: str) -> Task | None:
    """A rescue that has been restored on the branch, and that no process holds, becomes the task."""

    def fits(record: Record | None) -> bool:
        if not (record and (lease := record.lease)) or record.intent:
            return False
        is_on_it = lease.branch in (name, naming.new_branch(pool, name))
        return lease.restored and is_on_it and not (lease.task or lease.process)

    slot = next((slot for slot, record in pool.slots() if fits(record)), None)
    if slot is None:
        return None
    with slot.lock():
        record = slot.require()
        if not (record.lease and fits(record)):
            return None
        lease = record.lease._replace(holder=record.lease.holder or name).with_task(name=name)
        lease = own_hooks.for_new_task(pool, lease)
        if pool.repository.commits_ahead(record.start, record.base_commit):
            lease = _with_the_branchs_commits(Lineage(pool), lease, record.start, record.base)
        return tasks.in_slot(slot, slot.write(record._replace(lease=lease)))


def _run_start_hook(pool: SlotPool, leased: LeasedSlot, *, held: bool) -> LeasedSlot:
    """If the hook fails, the task stays, so that what the hook did make is not forgotten."""
    if leased.lease.task.life is not Life.STARTING:
        return leased
    with leased.slot.lock():
        try:
            return leased.now(own_hooks.start(pool, leased.slot, leased.slot.require(), held=held))
        except hooks.Failed as error:
            end_locked(pool, leased.slot, leased.slot.require(), policy.HOLDER_LEFT)
            give_up = text.command("treeward", "return", leased.lease.task.name)
            raise TreewardError(
                f"{error}\nThe hook runs again when you go on with the task. To give the task up: {give_up}"
            ) from None


def _catch_up(pool: SlotPool, leased: LeasedSlot, *, steps: bool) -> LeasedSlot:
    """Its lock files may have changed, and a first task often starts before the steps have been trusted."""
    try:
        if steps and pool.config.steps:
            packages.catch_up(pool, leased.slot, leased.record)
        own_hooks.start(pool, leased.slot, leased.slot.require(), held=True)
    except TreewardError as error:
        pool.notify(f"The task's worktree is not fully set up: {error}")
    return leased.now(leased.slot.require())


def check_name(pool: SlotPool, name: str) -> None:
    if len(name) > MAX_NAME:
        raise TreewardError(f"a task's name is at most {MAX_NAME} characters")
    if name.isascii() and name.isdigit():
        raise TreewardError(f"{name} would read as a slot's number; try a name such as issue-{name}")
    pool.repository.find_branch(name, "")


def require_no_clash(pool: SlotPool, name: str, leaving: str = "") -> None:
    for other in pool.branches.clashing(name):
        if other != leaving:
            raise TreewardError(
                f"git cannot have a branch {text.printable(name)} beside the branch {text.printable(other)}; "
                "choose another name"
            )


def _require_same_start(task: Task | Parked, request: Request, start: Start) -> None:
    given = {"--from": start.revision, "--with-changes": start.with_changes}
    given["--fresh"] = request.fresh and not isinstance(task, Parked)
    if flag := next((flag for flag, value in given.items() if value), ""):
        raise TreewardError(
            f"the task {text.printable(task.name)} has started already. To go on with it, leave out {flag}"
        )


def _create(
    pool: SlotPool, name: str, request: Request, start: Start, source: "RemoteBranch | None"
) -> Opened:
    if request.fetch and not (source and source.remote == pool.remote):
        fetching.fetch_or_go_on(pool)
    history, remote = Lineage(pool), source.remote if source else pool.remote
    branch = source.branch if source else _branch_for(pool, history, name, start)
    adopted = _request_to_start_from(pool, start)
    if adopted and adopted.branch:
        branch, remote = adopted.branch, ""
    named_base = naming.branch_meant(pool, request.origin.base) or (adopted.base if adopted else "")
    base = pool.base(named_base)
    if base.name in (name, branch):
        raise TreewardError(
            f"{text.printable(base.name)} is the base, which tasks land on; choose another name"
        )
    require_no_clash(pool, branch)
    all_tips = pool.branches.tips(branch, remote)
    unmerged = _less_merged(history, branch, all_tips)
    if unmerged.commits and (start.revision or start.with_changes):
        flag = "--from" if start.revision else "--with-changes"
        raise TreewardError(
            f"the branch {text.printable(branch)} exists. Leave out {flag}, or choose a new name"
        )
    if not (all_tips.commits or start.revision):
        bases.require_no_orphans(pool, branch)

    given, fill, copied = _what_is_given(pool, start, adopted.remote if adopted else pool.remote)
    lease = own_hooks.for_new_task(pool, LeaseRecord(new_lease_id(), task=TaskRecord(name, given=given)))
    head = next(iter(unmerged.commits), "")
    if head and pool.repository.commits_ahead(head, base.commit):
        lease = _with_the_branchs_commits(history, lease._replace(branch=branch), head, base.name)
    if all_tips.local != unmerged.local:
        _drop_merged_branch(pool, branch, all_tips.local)
    commit = given  # with none, the slot starts at the branch if that exists, or else at the base
    if not given and (all_tips != unmerged or remote != pool.remote):  # or it would start at another's
        commit = head or base.commit

    holder = request.holder._replace(label=request.holder.label or name)
    origin = Origin(named_base, branch, commit, base, fill)
    try:
        leased = acquire(
            pool, request._replace(holder=holder, origin=origin, earlier=lease, fetch=False, resume=False)
        )
    except hooks.Failed as failure:
        if head or given:
            raise
        raise TreewardError(
            f"{failure}\nTo start all the same, from your checkout's commit and files, add --with-changes."
        ) from None
    if unmerged.remote:
        pool.branches.track(branch, remote)
    if adopted:
        adopted.track(pool, leased.lease)
    elif not head:
        _mention_unpushed(pool, history, base.name, given or base.commit)
    return Opened(leased, How.TAKEN if unmerged.commits else How.NEW, start.revision or given[:10], copied)


def _branch_for(pool: SlotPool, history: Lineage, name: str, start: Start) -> str:
    """Only a new branch gets the prefix. An existing one is still found by its own name."""
    new = naming.new_branch(pool, name)
    if new == name or pool.repository.find_branch(new, pool.remote) or start.revision or start.with_changes:
        return new
    return name if _less_merged(history, name, history.tips(name)).commits else new


def _request_to_start_from(pool: SlotPool, start: Start) -> "Adopted | None":
    request = _REQUEST.fullmatch(start.revision)
    if not (request and request[1] == "pr" and pool.remote):
        return None
    from treeward.tasks.pull_requests import adopting

    return adopting.request(pool, int(request[2]))


def _mention_unpushed(pool: SlotPool, history: Lineage, base: str, commit: str) -> None:
    """A stacked task's request targets its parent, and so does not carry that one's commits."""
    if not pool.remote or commit == history.tips(base).remote:
        return
    if force_pushes.mention_of_base(pool, history, history.base(base), commit):
        return
    commits = Commits(pool.branches, pool.branches.git_dir)
    count = int(commits.git.line("rev-list", "--count", commit, "--not", "--remotes", "--"))
    if count and history.tips(base).remote and not history.task_on(base):
        pool.notify(
            f"The task starts on {text.count(count, 'local commit')} that {text.printable(pool.remote)} "
            f"lacks. A pull request would carry {'it' if count == 1 else 'them'} too."
        )


def _what_is_given(pool: SlotPool, start: Start, remote: str) -> tuple[str, Filling | None, int]:
    """The commit to start from, if not the base's; what copies uncommitted files; and their number."""
    if not start.with_changes:
        return _resolve(pool, start, remote) if start.revision else "", None, 0
    source = layout.root_of(files.real_path(start.place))
    if source is None:
        raise TreewardError("--with-changes needs a checkout to copy from")
    commit, _, paths = pool.branches.work_in(source)
    return commit, changes.copy_of(pool, source, paths), len(paths)


def _with_the_branchs_commits(history: Lineage, lease: LeaseRecord, head: str, base: str) -> LeaseRecord:
    """An existing branch's commits are the task's own, as far as they were when it last was a task."""
    earlier = [each for each in history.events if each.head and head in (each.head, each.pushed)]
    earlier = [each for each in earlier if each.branch == lease.branch] or earlier
    if earlier and earlier[-1].base == base:
        lease = lease.with_task(begins=earlier[-1].begins, given=earlier[-1].given)
    return lease.with_task(own_commit=head)


def _less_merged(history: Lineage, name: str, tips: Tips) -> Tips:
    """Less what an earlier task of this name has left, if its work has been merged."""
    earlier = [event for event in history.events if event.branch == name and event.fate != Fate.RENAMED]
    if not (earlier and tips.commits):
        return tips
    event, line = earlier[-1], history.followed(lineage.line_of(earlier[-1]))
    stands = event.is_done and history.base_has(line.base, event.base_tip)

    def is_merged(commit: str) -> bool:
        return commit in (event.head, event.pushed) and history.is_done(line, history.own(line, commit))

    # `land` deletes the local branch, so one that is there again has been brought back on purpose.
    was_left = stands and event.fate == Fate.MERGED and tips.local == event.head
    local = "" if was_left or (tips.local and is_merged(tips.local)) else tips.local
    is_old = tips.remote and ((stands and tips.remote == event.pushed) or is_merged(tips.remote))
    return Tips(local, "" if is_old and not local else tips.remote)


def _drop_merged_branch(pool: SlotPool, name: str, commit: str) -> None:
    require_free_branch(pool, name)
    pool.branches.delete(name, commit)
    pool.notify(
        f"The earlier branch {text.printable(name)}, at {commit[:10]}, has been merged, and is deleted."
    )


def _resolve(pool: SlotPool, start: Start, remote: str) -> str:
    branches = pool.branches
    if not (request := _REQUEST.fullmatch(start.revision)):
        if (branch := naming.branch_meant(pool, start.revision)) != start.revision:
            start = start._replace(revision=branch)
        remote_branch = branches.tips(start.revision, pool.remote).remote if start.revision[0] != "-" else ""
        if commit := branches.resolve(start.revision, start.place) or remote_branch:
            return commit
        raise TreewardError(f"--from {text.command(start.revision)} names no commit")
    if not pool.remote:
        raise TreewardError(f"--from {start.revision} needs a remote, and this repository has none")
    ref = _REQUESTS[request[1]].format(request[2])
    commits = Commits(branches, pool.repo or branches.git_dir)
    try:
        commit = commits.fetch_ref(remote, ref, pool.config.fetch_timeout)
    except VcsError as error:
        raise TreewardError(f"cannot fetch {start.revision} from {text.printable(remote)}: {error}") from None
    branches.introduce(commit)
    return commit


def _require_not_being_run(name: str, lease: LeaseRecord, request: Request) -> list[Identity]:
    """Returns the other holders, who may share the task with this one."""
    living = [each for each in holders.living(lease) if each != request.holder.process]
    if living and request.holder.process and (lease.supervised or request.holder.supervised):
        beside = text.command("treeward", "exec", name, "--", "CMD")
        raise TreewardError(
            f"the task {text.printable(name)} is being run by process {living[0].pid}. "
            f"To run something beside that: {beside}"
        )
    return living


def _go_on(pool: SlotPool, task: Task, request: Request) -> LeasedSlot:
    record, lease = claimed(pool, task)
    living = _require_not_being_run(task.name, lease, request)
    if request.holder.process:
        lease = lease._replace(
            process=request.holder.process, sharers=living, supervised=request.holder.supervised
        )
        lease = request.agent.noted_in(lease._replace(spare=list(request.holder.spare)))
    return LeasedSlot(task.slot, task.slot.write(record._replace(lease=lease)), lease, resumed=True)


def claimed(pool: SlotPool, task: Task, name: str = "") -> tuple[Record, LeaseRecord]:
    """The task's record and lease once it has been asked for by name, after which no sweep frees it."""
    record, lease, name = task.record, task.lease, name or task.name
    if record.intent:
        raise TreewardError(
            f"a command was interrupted in {text.printable(task.name)}; see `treeward status`"
        )
    if not os.path.isdir(record.path):
        raise TreewardError(f"the directory of {text.printable(task.name)} is gone; see `treeward status`")
    checkout = pool.repository.checkout(record.path, record.worktree_id)
    if not lease.task:
        if lease.supervised:
            processes.end(pool, record, processes.TAGGED)
        seen = checkout.inspect(exclusive=False)
        # A rebase detaches HEAD, and would be lost track of if a branch were put under it.
        branch = naming.new_branch(pool, name)
        if not (seen.branch or seen.operation or pool.repository.find_branch(branch, "")):
            checkout.switch(branch)
        lease = lease._replace(branch=seen.branch or branch, process=None, sharers=[], supervised=False)
        lease = lease._replace(holder=lease.holder or name, recovered=False, finished=False, declared=[])
    return record._replace(recovery_reason=""), lease.with_task(name=name)


def starting_directory(leased: LeasedSlot, request: Request, place: str) -> str:
    """The task's counterpart of the directory that the user is in, or its root if it has none.

    A resumed agent goes back to where it ran instead, since hosts file their conversations by directory.
    """
    root, agent = leased.record.path, request.agent
    goes_back = agent.host and agent.has_conversation
    inner = (leased.lease.agent.directory or ".") if goes_back else _inner(files.real_path(place))
    return os.path.normpath(f"{root}/{inner}") if trees.is_directory(root, inner) else root


def _inner(place: str) -> str:
    return os.path.relpath(place, layout.root_of(place) or place)
