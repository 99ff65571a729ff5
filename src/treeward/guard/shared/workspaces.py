"""All jj workspaces share one log of operations. Each may take back only its own work."""

import os

from treeward import text
from treeward.errors import TreewardError
from treeward.guard.shared.scene import Scene, is_before_lease
from treeward.vcs.sharing.operations import Operation, Workspace

_SHARED = "all workspaces share one operation log"


def check(scene: Scene, directory: str, forgotten: list[str], abandoned: list[str]) -> None:
    if not ((forgotten or abandoned) and (root := _workspace(scene, directory))):
        return
    here = Workspace(root)
    if abandoned and (others := here.others_built_on(abandoned)):
        raise TreewardError(
            f"it would abandon work of the workspace {text.some(others)}. "
            "Name only this workspace's changes, which are listed by: jj log -r '::@ & mutable()'"
        )
    if not forgotten:
        return
    for _, record in scene.slots(root):
        is_other = record and record.path != root and os.path.exists(f"{record.path}/.jj")
        if record and is_other and Workspace(record.path).name in forgotten:
            raise TreewardError(f"it would cut off the slot {text.short_path(record.path)}. Ask the user.")
    if scene.slot and "default" in forgotten:
        raise TreewardError("it would cut off the main workspace. Ask the user.")


def check_undo(scene: Scene, directory: str, verb: str, name: str | None) -> None:
    """`name` is the operation that the command names, and None if that is computed."""
    if not (root := _workspace(scene, directory)):
        return
    if verb == "abandon":
        raise TreewardError(f"{_SHARED}, and the others may need it to get their work back. Ask the user.")
    if name is None:
        raise TreewardError(f"{_SHARED}, and the guard cannot tell which operation is meant. Give its id.")
    here = Workspace(root)
    log = here.operations()

    def is_own(operation: Operation) -> bool:
        return operation.workspace == here.name and not is_before_lease(root, operation.time)

    if verb == "undo":
        scene.undone[root] = scene.undone.get(root, 0) + 1
        lost = _still_to_undo(log)[: scene.undone[root]]
    else:
        lost = log[:1] if name == "@" else here.operations(name, 1)
        if verb == "restore" and lost:
            lost = log[: log.index(lost[0])] if lost[0] in log else [*log, *lost]
    if foreign := next((each for each in lost if not is_own(each)), None):
        where = "before this lease began" if foreign.workspace == here.name else "outside this workspace"
        own = next((each for each in _still_to_undo(log) if is_own(each) and not each.is_merge), None)
        advice = "This workspace has no operation to take back."
        if own:
            advice = f"To take back only this workspace's last, {_shown(own)}: jj op revert {own.id[:12]}"
        raise TreewardError(f"{_SHARED}, and it would take back {_shown(foreign)}, made {where}. {advice}")


def _still_to_undo(log: list[Operation]) -> list[Operation]:
    """What one `jj undo` after another would take back. Each goes on from where the last one got to."""
    found, resume_at = [], ""
    for operation in log:
        if resume_at in ("", operation.id):
            resume_at = operation.restored
            found += [] if resume_at else [operation]
    return found or log[-1:]


def _workspace(scene: Scene, directory: str) -> str | None:
    root = scene.shared_worktree(directory)
    return root if root and os.path.exists(f"{root}/.jj") else None


def _shown(operation: Operation) -> str:
    return f'"{text.printable(operation.description[:60])}"'
