"""The ignored settings files that the main checkout has and slots would lack, for `init` to offer."""

import os
import re
from fnmatch import fnmatchcase

from treeward import files
from treeward.pool.ignored import seeding
from treeward.pool.pool import SlotPool
from treeward.vcs import uncommitted

_NAMES = (
    ".env",
    ".env.*",
    ".envrc",
    ".envrc.*",
    ".dev.vars",
    ".npmrc",
    ".yarnrc",
    ".yarnrc.yml",
    "mise.local.toml",
)


def find(pool: SlotPool) -> list[str]:
    lists = [*uncommitted.seed_lists(pool.repository), f"{pool.repo}/{seeding.MANIFEST}"]
    listed = b"\n".join(seeding.read_manifest(each) for each in lists if os.path.isfile(each))
    found = set(seeding.matches(pool, "\n".join(_NAMES).encode()))
    found.difference_update(seeding.matches(pool, listed))
    # A virtualenv may be called .env too.
    named = (path for path in found if any(fnmatchcase(os.path.basename(path), each) for each in _NAMES))
    return sorted(path for path in named if path.isprintable())


def add(pool: SlotPool, paths: list[str]) -> str:
    """To the clone's own list, which needs no commit. Returns that file."""
    target = f"{pool.repository.git_dir}/info/worktreeinclude"
    lines = (b"/" + os.fsencode(re.sub(r"([\\*?\[])", r"\\\1", path)) for path in paths)
    earlier = seeding.read_manifest(target).splitlines() if os.path.exists(target) else []
    os.makedirs(os.path.dirname(target), exist_ok=True)
    files.replace_file(files.real_path(target), b"".join(line + b"\n" for line in (*earlier, *lines)))
    return target
