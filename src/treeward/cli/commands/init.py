"""Write a treeward.toml, with every setting explained, at the root of this repository."""

import argparse
import os

from treeward import config, text, vcs
from treeward.cli import output, target
from treeward.errors import TreewardError

TEMPLATE = """\
# treeward's settings for this repository. They are merged over ~/.config/treeward/config.toml.

# The most worktrees that the pool may have.
# max_trees = 16

# Pools live in <root>/.treeward. Empty means your home; "." means this repository.
# root = ""

# The branch that worktrees start from, in place of the remote's default.
# base_branch = "develop"

# Where git and Jujutsu share this repository, "jj" makes the slots jj workspaces.
# vcs = "git"

# Seconds that a fetch may take when there is no terminal.
# fetch_timeout = 120

# Ignored build output that should stay in a worktree for its next user, beyond what treeward knows.
# caches = ["generated/", "*.bin"]

# More programs that `return` and `run` must not end.
# spare = ["colima"]

# These run in the slot, once you have allowed them with `treeward trust`.
# [hooks]
# post_create = ["npm install"]
# pre_return = ["docker compose down"]
# pre_destroy = []
# pre_land = ["npm test"]
"""


def configure(parser: argparse.ArgumentParser) -> None:
    target.add_root(parser)


def run(arguments: argparse.Namespace) -> int:
    root = vcs.discover(os.getcwd()).root
    if root is None:
        raise TreewardError("a bare repository has no place for a treeward.toml; run this in a checkout")
    paths = [os.path.join(root, name) for name in config.FILE_NAMES]
    # A new treeward.toml would silently hide the settings in treehouse's file.
    if existing := next(filter(os.path.lexists, paths), None):
        raise TreewardError(f"{text.short_path(existing)} already exists, and treeward reads it")
    with open(paths[0], "x", encoding="utf-8") as file:
        file.write(TEMPLATE)
    output.say(f"Created {text.short_path(paths[0])}")
    return 0
