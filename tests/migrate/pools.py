"""Pools as treehouse lays them out, and as its clients recognise them."""

import hashlib
import json
from pathlib import Path

from tests.support import git

LEASE = {
    "leased": True,
    "lease_id": "0123456789abcdef" * 2,
    "lease_holder": "task 7",
    "leased_at": "2025-03-04T05:06:07.123456789-08:00",
}


class TreehousePool:
    def __init__(self, repo, root, version=4):
        self.repo, self.version, self.entries = repo, version, []
        origin = git(repo, "remote", "get-url", "origin")
        self.directory = (
            root / ".treehouse" / f"{repo.name}-{hashlib.sha256(origin.encode()).hexdigest()[:6]}"
        )
        self.file = self.directory / "treehouse-state.json"

    def add(self, number, *, path=None, clone=None, **fields):
        path = path or self.directory / str(number) / self.repo.name
        git(clone or self.repo, "worktree", "add", "-q", "--detach", path)
        signed = {"seed_inventory_known": True, "seed_inventory_digest": "ab" * 32} if self.version else {}
        created = "2025-01-02T03:04:05.5+01:00"
        self.entries.append(
            {"name": str(number), "path": str(path), "created_at": created, **signed, **fields}
        )
        self.save()
        return path

    def save(self):
        self.directory.mkdir(parents=True, exist_ok=True)
        (self.directory.parent / ".gitignore").write_text("*\n")
        header = {"version": self.version} if self.version else {}
        self.file.write_text(json.dumps({**header, "worktrees": self.entries}, indent=2))

    def state(self):
        return json.loads(self.file.read_text())

    def is_open_to_treehouse(self, path):
        """It adopts a checkout that is not listed, and ends a destruction whose owner has died."""
        entry = next((each for each in self.state()["worktrees"] if each["path"] == str(path)), {})
        lasting = "owner_pid" not in entry and "lease_holder_pid" not in entry
        return not (entry.get("destroying") and entry.get("leased") and lasting)


def passes_layout_test(path, repo):
    """How firstmate tells that a directory is a slot of a project's pool."""
    state = Path(path).resolve().parents[1] / "treehouse-state.json"
    common = Path(git(path, "rev-parse", "--path-format=absolute", "--git-common-dir"))
    return state.is_file() and not state.is_symlink() and common.samefile(repo / ".git")
