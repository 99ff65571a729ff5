"""The rules for what worktrees do not keep apart: processes, the stash, settings, branches and the pool.

A rule's module loads only when a command needs it, since a session's first hook waits for its keeper to load.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from treeward import files, text
from treeward.errors import TreewardError
from treeward.guard.shared import settings
from treeward.guard.shared.scene import Scene
from treeward.guard.shell import acts

if TYPE_CHECKING:
    from treeward.guard.shared.stash import Stack


def check(scene: Scene, planned: Sequence[Sequence[Any]], targets: Sequence[str]) -> None:
    """Refuse the first act or target that would reach somebody else's work."""
    settings.check_targets(scene, targets)
    stacks: dict[str, Stack] = {}  # the stash as each worktree will see it
    for kind, directory, source, *details in planned:
        try:
            _check(scene, stacks, kind, directory and files.real_path(directory), details)
        except TreewardError as error:
            raise TreewardError(f"`{text.printable(source)}` is refused: {error}") from None
    for stack in stacks.values():
        stack.announce()


def _check(scene: Scene, stacks: "dict[str, Stack]", kind: str, directory: str, details: list[Any]) -> None:
    match kind:
        case acts.NEW_REPOSITORY:
            scene.expect_repository(directory)
        case acts.CONFIG:
            settings.check_key(scene, directory, *details)
        case acts.SETUP:
            settings.check_setup(scene, directory, *details)
        case acts.KILL:
            from treeward.guard.shared import kills

            kills.check(scene, directory, **details[0])
        case acts.STASH:
            from treeward.guard.shared import stash

            stash.check(scene, stacks, directory, *details)
        case acts.BRANCH | acts.BOOKMARK:
            from treeward.guard.shared import branches

            (branches.check if kind == acts.BRANCH else branches.check_bookmarks)(scene, directory, *details)
        case acts.UNDO | acts.WORKSPACE:
            from treeward.guard.shared import workspaces

            (workspaces.check_undo if kind == acts.UNDO else workspaces.check)(scene, directory, *details)
        case acts.TREEWARD:
            from treeward.guard.shared import pool_commands

            pool_commands.check(scene, directory, *details)
