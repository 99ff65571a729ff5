"""What a clone has set up outside its commits, and so a new checkout lacks."""

import os
from typing import Any

from treeward import files
from treeward.vcs import markers, trees
from treeward.vcs.git.command import Git
from treeward.vcs.git.remotes import Remotes
from treeward.vcs.git.state.status import ignored_among
from treeward.vcs.protocol import Checkout, Repository


def _configuration(repository: Repository) -> Remotes:
    """Either back end has read git's settings by now, so this starts no program."""
    git: Any = getattr(repository, "_backing", repository)
    remotes: Remotes = git._remotes
    return remotes


def seed_lists(repository: Repository) -> list[str]:
    """The user's own seed lists that exist, the weakest first."""
    git = _configuration(repository)
    named = [os.path.expanduser(each) for each in git.settings.get("worktree.includefile", [])[-1:] if each]
    paths = [os.path.join(repository.root or git.store, each) for each in named]
    return [path for path in (*paths, f"{git.store}/info/worktreeinclude") if os.path.exists(path)]


def generated_hooks(repository: Repository, checkout: Checkout) -> list[str]:
    """The ignored files under a relative `core.hooksPath` that the slot lacks. git skips a missing hook."""
    root = repository.root
    if repository.flavor != "git" or not root:
        return []
    # The last value is our own, which turns hooks off for our calls.
    chosen = _configuration(repository).settings.get("core.hookspath", [])[-2:-1]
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
        from treeward.vcs.git import crypt

        crypt.follow(checkout.path, markers.git_dir_of(checkout.path))
