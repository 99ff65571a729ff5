"""git's file monitor, where the user has turned it on. Only git talks to it, and only for a listing."""

import os
from contextlib import suppress

from treeward.errors import VcsError
from treeward.process import tags
from treeward.vcs.git.command import Git
from treeward.vcs.git.state.tree import Tree

_SOCKET = "fsmonitor--daemon.ipc"


def settings(tree: Tree) -> list[str]:
    """What lets a call of ours use the slot's daemon. With none, that call would start one."""
    return ["core.fsmonitor=true"] if _is_running(tree.git_dir) else []


def start(tree: Tree) -> None:
    """Call before a holder has the slot. Their own git would start the daemon as one of the lease's leaks."""
    # The user's git starts a daemon wherever they work, so if the main checkout has none, it is off.
    if _is_running(tree.git_dir) or not _is_running(f"{tree.git_dir}/../..") or os.environ.get(tags.VARIABLE):
        return
    *theirs, _ours = tree.git.lines("config", "--type=bool-or-str", "--get-all", "core.fsmonitor")
    if theirs[-1:] == ["true"]:
        _order(tree, "start")


def stop(tree: Tree) -> None:
    """Call before the slot is removed. The daemon would not notice that a linked worktree has gone."""
    if _is_running(tree.git_dir):
        _order(tree, "stop")


def _is_running(git_dir: str) -> bool:
    return os.path.lexists(f"{git_dir}/{_SOCKET}")


def _order(tree: Tree, order: str) -> None:
    """It runs outside the slot and without a worker's mark, so that nobody waits for it or ends it."""
    with suppress(VcsError):
        place = {"GIT_WORK_TREE": tree.path}
        Git("/", tree.git_dir).run("fsmonitor--daemon", order, variables=place, foreign=True)
