"""Package managers may link packages to one cache, so that an edit in one checkout changes them all."""

import os
from collections.abc import Sequence

from treeward import files
from treeward.config import Step
from treeward.pool.environment import outside
from treeward.pool.record import Record
from treeward.pool.slot import Slot
from treeward.vcs import trees

_UV = {"UV_LINK_MODE": "copy"}
_PNPM = {
    "pnpm_config_package_import_method": "clone-or-copy",
    "pnpm_config_enable_global_virtual_store": "false",
}
# Older pnpm reads npm's variables, and npm warns of one that it does not know.
_OLDER_PNPM = {name.removeprefix("p"): value for name, value in _PNPM.items()}
_PNPM_WITH_FLAGS = f"{os.path.dirname(__file__)}/bin"
_BUN_CACHE = "BUN_INSTALL_CACHE_DIR"


def for_step(variables: dict[str, str], checkout: str, line: str) -> dict[str, str]:
    """Any command may call these tools. A setting of the user's own stays."""
    locks = (f"{checkout}/{name}/pnpm-lock.yaml" for name in (".", *os.listdir(checkout)))
    older = _OLDER_PNPM if "pnpm" in line or any(map(os.path.exists, locks)) else {}
    shared = {_BUN_CACHE: outside.shared(variables[_BUN_CACHE])} if variables.get(_BUN_CACHE) else {}
    return _UV | _PNPM | older | variables | shared


def copying(steps: Sequence[Step], checkout: str) -> dict[str, str]:
    """For the packages that a holder adds with the tools that its steps use."""
    found = (_UV if _uses(steps, "uv") else {}) | (_PNPM | _OLDER_PNPM if _uses(steps, "pnpm") else {})
    if b"hardlinks-global" in _settings(steps, checkout, "yarn", ".yarnrc.yml"):  # Yarn 2 refuses the name
        found["YARN_NM_MODE"] = "hardlinks-local"
    return found


def overruling(variables: dict[str, str], steps: Sequence[Step], checkout: str) -> dict[str, str]:
    """Where a file's settings would beat our variables, `pnpm` is a script that adds flags."""
    settings = _settings(steps, checkout, "pnpm", "pnpm-workspace.yaml")
    places = variables.get("PATH", os.defpath).split(os.pathsep)
    if b"packageImportMethod" not in settings and b"enableGlobalVirtualStore" not in settings:
        return {}
    if any(variables.get(name, value) != value for name, value in (_PNPM | _OLDER_PNPM).items()):
        return {}  # the user has asked for links
    return {"PATH": os.pathsep.join(dict.fromkeys([_PNPM_WITH_FLAGS, *places]))}


def _settings(steps: Sequence[Step], checkout: str, tool: str, name: str) -> bytes:
    """All the files of that name that the tool may read in a step."""
    if not (using := [step for step in steps if _uses([step], tool)]):
        return b""
    inner = trees.folders(path for step in using for path in step.inputs)
    folders = (os.path.expanduser("~"), checkout, *(f"{checkout}/{each}" for each in inner))
    return b"".join(files.read_if_plain(f"{folder}/{name}") for folder in folders)


def own_cache(variables: dict[str, str], slot: Slot, record: Record, steps: Sequence[Step]) -> dict[str, str]:
    """Only a flag makes bun copy, so a holder links to a cache that goes with the lease."""
    if not _uses(steps, "bun"):
        return {}
    home = (
        variables.get("BUN_INSTALL") or f"{variables.get('XDG_CACHE_HOME') or os.path.expanduser('~')}/.bun"
    )
    usual = os.path.join(record.path, variables.get(_BUN_CACHE) or f"{home}/install/cache")
    return {_BUN_CACHE: outside.subfolder(slot.directory, record.worktree_id, usual, is_warm=False)}


def _uses(steps: Sequence[Step], tool: str) -> bool:
    return any(tool in step.run.split() for step in steps)
