"""Nobody moves or deletes a branch that another worktree stands on, or another task's."""

from treeward import text, vcs
from treeward.errors import TreewardError
from treeward.guard import slot_access
from treeward.guard.shared.scene import Scene, describe
from treeward.pool.pool import SlotPool
from treeward.pool.rescue import parked
from treeward.vcs.sharing import bookmarks


def check(scene: Scene, directory: str, name: str | None, how: str) -> None:
    """`name` is None if it is computed."""
    if not ((root := scene.worktree(directory)) and (pool := scene.pool(root))):
        return
    owners = _task_branches(pool, root)
    if name is None:  # git itself keeps the branches that are checked out
        if resting := [each.name for each in parked.every(pool)]:
            raise TreewardError(
                f"it may delete a parked task's branch: {text.some(resting)}. Name each branch to delete."
            )
        return
    # git has its own refusal of a plain checkout, which agents know.
    standing = "" if how == "check out" else _standing_on(root, name)
    if standing and standing != root:
        owners[name] = describe(standing)
    elif how == "check out" and name in owners and _standing_on(root, name):
        return
    if name in owners and standing != root:
        own = text.command("git", "switch", "-c", "NAME", name)
        raise TreewardError(
            f"{text.printable(name)} is the branch of {owners[name]}, so only that may change it. "
            f"Use a branch of this session's own: {own}"
        )


def check_bookmarks(scene: Scene, directory: str, patterns: list[str], revisions: list[str]) -> None:
    if not ((root := scene.worktree(directory)) and (pool := scene.pool(root))):
        return
    owners = _task_branches(pool, root)
    # A workspace stands on no bookmark, so the base takes the place of the main checkout's branch.
    if (record := slot_access.record_of(root)) and record.base != (record.lease and record.lease.branch):
        owners.setdefault(record.base, "the main workspace, which `treeward land` moves for you")
    meant = [
        name for name in owners if not patterns or any(bookmarks.matches(each, name) for each in patterns)
    ]
    if meant and revisions:
        there = bookmarks.at(root, revisions)
        meant = [name for name in meant if name in there]
    if meant and (revisions or patterns):
        name = meant[0]
        raise TreewardError(
            f"{text.printable(name)} is the bookmark of {owners[name]}. "
            "Name a bookmark of this session's own: jj bookmark set NAME -r @-"
        )


def _task_branches(pool: SlotPool, root: str) -> dict[str, str]:
    """Who has each branch, leaving out the worktree `root`. A task keeps its branch while it is detached."""
    found = {each.lease.branch: f"the parked task {text.printable(each.name)}" for each in parked.every(pool)}
    for _, record in pool.slots():
        if not (record and record.lease) or record.path == root:
            continue
        if record.lease.task or not pool.traits.stands_on_branch:
            found[record.lease.branch] = describe(record.path)
    found.pop("", None)
    return found


def _standing_on(root: str, name: str) -> str:
    return vcs.checkout_of_branch(root, name)
