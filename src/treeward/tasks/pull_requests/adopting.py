"""Starting a task on a branch that is on a remote already: `run REMOTE/BRANCH`, and `--from pr:N`."""

from contextlib import suppress
from typing import NamedTuple

from treeward import text
from treeward.errors import TreewardError
from treeward.pool.pool import SlotPool
from treeward.pool.record import LeaseRecord
from treeward.tasks import bases, naming
from treeward.tasks import task as tasks
from treeward.tasks.pull_requests import last_seen
from treeward.tasks.pull_requests import places as placing
from treeward.tasks.pull_requests.github import Found, Wanted
from treeward.tasks.pull_requests.last_seen import Entry
from treeward.tasks.pull_requests.places import Places


class RemoteBranch(NamedTuple):
    task: str
    remote: str
    branch: str


class Adopted(NamedTuple):
    remote: str  # the one that has the request
    entry: Entry | None = None  # if its branch can be tracked
    base: str = ""
    branch: str = ""  # its name, if the local branch can have that too, as a plain `git push` needs
    remark: str = ""

    def track(self, pool: SlotPool, lease: LeaseRecord) -> None:
        if self.remark:
            pool.notify(self.remark)
        if not self.entry:
            return
        to, entry = placing.destination(self.entry), self.entry._replace(branch=lease.branch)
        Places(pool).publisher.follow(lease.branch, to, push=True)
        last_seen.put(pool.store, lease.task_id, entry, lambda: placing.task_ids(pool))
        if lease.branch != to.branch:
            update = text.command("treeward", "pr", lease.task.name)
            pool.notify(
                f"The name of the request's branch, {text.printable(to.branch)}, is taken here, "
                f"so a plain push will not update it. This will: {update}"
            )


def remote_branch(pool: SlotPool, word: str, *, fetch: bool) -> RemoteBranch | None:
    """What `word` names if it is `REMOTE/BRANCH`, or jj's `BRANCH@REMOTE`."""
    places = Places(pool)
    for remote in sorted(places.publisher.remotes(), key=len, reverse=True):
        branch = word.removeprefix(f"{remote}/")
        branch = word.removesuffix(f"@{remote}") if branch == word and pool.flavor == "jj" else branch
        if branch not in ("", word):
            break
    else:
        return None
    if tasks.find(pool, word) or pool.branches.tips(word, "").local:
        return None
    local = pool.repository.find_branch(branch, "")
    if local and not _follows(pool, places, branch, remote):
        raise _name_taken(
            word, f"your branch {text.printable(branch)} is not the one on {text.printable(remote)}"
        )
    if task := next((each for each in tasks.every(pool) if each.lease.branch == branch), None):
        return RemoteBranch(task.name, remote, branch)
    if tasks.find(pool, name := naming.short_name(pool, branch)):
        raise _name_taken(word, f"the task {text.printable(name)} is on another branch")
    if fetch:
        try:
            places.fetch(remote)
        except TreewardError as error:
            pool.notify(f"{error}\nStarting from what was last fetched.")
    if not pool.branches.tips(branch, remote).remote:
        raise TreewardError(f"{text.printable(remote)} has no branch {text.printable(branch)}")
    return RemoteBranch(name, remote, branch)


def _follows(pool: SlotPool, places: Places, branch: str, remote: str) -> bool:
    """One that tracks nothing is taken for the usual remote's."""
    return remote in (places.publisher.followed(branch) or [pool.remote])


def _name_taken(word: str, reason: str) -> TreewardError:
    other = text.command("treeward", "run", "NAME", "--from", word, "--", "CMD")
    return TreewardError(f"{reason}. To start from that under another name: {other}")


def request(pool: SlotPool, number: int) -> Adopted:
    """A task can start from a request's commits even if nothing else can be learnt about it."""
    places = Places(pool)
    try:
        places.require_login()
        if not (github := places.github):
            raise TreewardError("only gh can tell which branch that is, and only on GitHub")
        found = next(iter(github.find([Wanted(number)])[0]), None)
        if not (found and found.request.is_open and found.source):
            raise TreewardError(f"it is {found.request.state}" if found else "GitHub has no such request")
        is_fork = github.is_fork(found.source)
        remote = places.remote_of(found.source) if is_fork else places.remote
        places.fetch(remote)
    except TreewardError as error:
        remark = f"A push will not update pr:{number}: {str(error).splitlines()[0]}"
        return Adopted(places.remote if places.github else pool.remote, remark=remark)
    is_locked = is_fork and not found.may_push
    remark = f"The author of pr:{number} has not allowed maintainers to push to it." if is_locked else ""
    entry = Entry("", remote, f"refs/heads/{found.branch}", adopted=True, request=found.request)
    entry = entry._replace(repository=str(github.repository))
    is_other = found.base != pool.base().name and pool.branches.tips(found.base, pool.remote).commits
    branch = found.branch if _is_free(pool, found, remote) else ""
    return Adopted(places.remote, entry, found.base if is_other else "", branch, remark)


def _is_free(pool: SlotPool, found: Found, remote: str) -> bool:
    with suppress(TreewardError):
        bases.require_no_orphans(pool, found.branch)
        # A fork's main is not ours.
        rival = pool.repository.find_branch(found.branch, "" if remote == pool.remote else pool.remote)
        return not (
            rival or pool.branches.clashing(found.branch) or found.branch in (found.base, pool.base().name)
        )
    return False
