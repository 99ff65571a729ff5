"""A session in a slot does not change the settings and hooks that every checkout reads."""

from collections.abc import Sequence

from treeward import files, text
from treeward.errors import TreewardError
from treeward.guard.shared.scene import Scene
from treeward.vcs import layout
from treeward.vcs.sharing import settings

_INSTEAD = {
    "config": "For one command, use: git -c KEY=VALUE COMMAND",
    "hooks": "Put hooks in a folder of this worktree, and use: git -c core.hooksPath=FOLDER COMMAND",
    "exclude": "Use a .gitignore in this worktree",
    "attributes": "Use a .gitattributes in this worktree",
}
_JJ_SCOPES = ("--user", "--repo")
# These have no use in one worktree alone, where some would stop git from working.
_LAYOUT_KEYS = ("core.bare", "core.worktree", "core.repositoryformatversion", "extensions.")
_ASK = "If all checkouts need it, ask the user."


def check_targets(scene: Scene, targets: Sequence[str]) -> None:
    outside = [each for each in targets if not files.within(each, scene.cwd)]
    if not (outside and scene.slot):
        return
    for path, holds in settings.shared_paths(scene.slot.path).items():
        if target := next((each for each in outside if files.within(each, path)), ""):
            raise TreewardError(f"every checkout reads {text.short_path(target)}. {_INSTEAD[holds]}. {_ASK}")


def _is_shared(scene: Scene, directory: str) -> bool:
    """Whether the session works in a slot of the repository that `directory` lies in."""
    root = scene.worktree(directory)
    return bool(root and scene.slot and layout.store_of(root) == layout.store_of(scene.slot.path))


def check_setup(scene: Scene, directory: str, what: str, advice: str) -> None:
    if _is_shared(scene, directory):
        raise TreewardError(f"it changes {what} of every checkout. {advice and advice + '. '}{_ASK}")


def check_key(scene: Scene, directory: str, scope: str, key: str, value: str | None) -> None:
    if not (scene.slot and (scope not in ("--local", "--repo") or _is_shared(scene, directory))):
        return
    place, section, name = scene.slot.path, key.partition(".")[0].lower(), key.partition(".")[2]
    setting = (key or "KEY", "VALUE" if value is None else value)
    if scope in _JJ_SCOPES:
        once = text.command("jj", "--config", "=".join(setting), "COMMAND")
        here = text.command("jj", "config", "set", "--workspace", *setting)
    elif value is not None and settings.values(place, key, scope)[-1:] == [value]:
        return
    elif scope == "--local" and section == "branch" and "." in name:
        from treeward.guard.shared import branches

        branches.check(scene, directory, name.rpartition(".")[0], "configure")
        return
    else:
        may_split = settings.may_be_per_worktree(place)
        if may_split and (scope, key.lower(), value) == ("--local", settings.PER_WORKTREE.lower(), "true"):
            return
        if key.lower().startswith(_LAYOUT_KEYS):
            raise TreewardError("it changes how git finds and reads every checkout. Ask the user.")
        once = text.command("git", "-c", "=".join(setting), "COMMAND")
        here = text.command("git", "config", "--worktree", *setting)
        if not settings.is_on(place, settings.PER_WORKTREE):
            here = f"git config {settings.PER_WORKTREE} true && {here}" if may_split else ""
    lines = [f"it changes a setting that every checkout reads. {_ASK}", f"For one command: {once}"]
    raise TreewardError("\n".join([*lines, *([f"For this worktree: {here}"] if here else [])]))
