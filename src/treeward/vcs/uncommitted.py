"""What a clone has set up outside its commits, and so a new checkout lacks."""

import os

from treeward import files
from treeward.vcs import markers, trees
from treeward.vcs.git import crypt
from treeward.vcs.git.command import Git
from treeward.vcs.git.state.status import ignored_among
from treeward.vcs.protocol import Checkout, Repository


def seed_lists(repository: Repository) -> list[str]:
    """The user's own seed lists that exist, the weakest first."""
    chosen = repository.git_settings().get("worktree.includefile", [""])[-1]
    paths = [f"{repository.git_dir}/info/worktreeinclude"]
    if chosen:
        paths.insert(0, os.path.join(repository.root or repository.git_dir, os.path.expanduser(chosen)))
    return [path for path in paths if os.path.exists(path)]


def generated_hooks(repository: Repository, checkout: Checkout) -> list[str]:
    """The ignored files under a relative `core.hooksPath` that the slot lacks. git skips a missing hook."""
    root = repository.root
    if repository.flavor != "git" or not root:
        return []
    # The last value is our own, which turns hooks off for our calls.
    chosen = repository.git_settings().get("core.hookspath", [])[-2:-1]
    folder = os.path.normpath("".join(chosen))
    if folder.split("/")[0] in ("", ".", "..", ".git") or folder[0] == "~" or not trees.exists(root, folder):
        return []
    lacking = [path for path in trees.leaves(root, folder) if trees.occupant(checkout.path, path) is None]
    paths, rules = ignored_among(Git(root), sorted(lacking)), f"{folder}/.gitignore"
    # husky's folder ignores itself, so the slot will ignore it only once that file is there.
    if rules in paths and (files.read_bytes(f"{root}/{rules}") or b"").split() == [b"*"]:
        return [rules, *(path for path in paths if path != rules)]
    return checkout.ignored_among(paths) if paths else []


def follow_keys(repository: Repository, checkout: Checkout) -> None:
    """Give a clean slot the clone's git-crypt keys."""
    if repository.flavor == "git" and os.path.isdir(f"{repository.store}/git-crypt"):
        crypt.follow(checkout.path, markers.git_dir_of(checkout.path))
