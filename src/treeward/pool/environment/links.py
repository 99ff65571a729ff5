"""bun, pnpm and uv would link packages to one cache, so that an edit in one checkout changes them all."""

import os
from collections.abc import Sequence

from treeward.config import Step
from treeward.pool.environment import outside
from treeward.pool.record import Record
from treeward.pool.slot import Slot

_UV = {"UV_LINK_MODE": "copy"}
_PNPM = {"pnpm_config_package_import_method": "clone-or-copy"}
# Older pnpm reads npm's variables, and npm warns of one that it does not know.
_OLDER_PNPM = {"npm_config_package_import_method": "clone-or-copy"}
_BUN_CACHE = "BUN_INSTALL_CACHE_DIR"


def for_step(variables: dict[str, str], checkout: str, line: str) -> dict[str, str]:
    """Any command may call these tools. A setting of the user's own stays."""
    locks = (f"{checkout}/{name}/pnpm-lock.yaml" for name in (".", *os.listdir(checkout)))
    older = _OLDER_PNPM if "pnpm" in line or any(map(os.path.exists, locks)) else {}
    shared = {_BUN_CACHE: outside.shared(variables[_BUN_CACHE])} if variables.get(_BUN_CACHE) else {}
    return _UV | _PNPM | older | variables | shared


def copying(steps: Sequence[Step]) -> dict[str, str]:
    """For the packages that a holder adds with the tools that its steps use."""
    return (_UV if _uses(steps, "uv") else {}) | (_PNPM | _OLDER_PNPM if _uses(steps, "pnpm") else {})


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
