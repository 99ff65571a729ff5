"""Write a treeward.toml, with steps for this repository's lock files and every setting explained."""

import argparse
import json
import os

from treeward import config, text, vcs
from treeward.cli import output, target
from treeward.errors import TreewardError
from treeward.interop import treehouse
from treeward.pool import operations

TEMPLATE = """\
# treeward's settings for this repository. They are merged over ~/.config/treeward/config.toml.

# The most worktrees that the pool may have.
# max_trees = 16

# Idle worktrees to keep made and set up in the background, so that nobody waits for one.
keep_ready = 1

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
# post_create = ["docker compose up -d"]
# pre_return = ["docker compose down"]
# pre_destroy = []
# pre_land = ["npm test"]

# A step runs before a worktree is handed out, if its inputs or outputs have changed since it last ran there.
"""
EXAMPLE = """\
# [[prepare]]
# run = "npm ci"
# inputs = ["package-lock.json"]
# outputs = ["node_modules"]
"""


def configure(parser: argparse.ArgumentParser) -> None:
    target.add_root(parser)


def run(arguments: argparse.Namespace) -> int:
    root = vcs.discover(os.getcwd()).root
    if root is None:
        raise TreewardError("a bare repository has no place for a treeward.toml; run this in a checkout")
    paths = [os.path.join(root, name) for name in config.FILE_NAMES]
    pool = target.here(arguments)
    steps = operations.suggested_steps(pool)
    # A new treeward.toml would silently hide the settings in treehouse's file.
    if existing := next(filter(os.path.lexists, paths), None):
        problem = f"{text.short_path(existing)} already exists, and treeward reads it"
        if steps and not pool.config.repo_steps:
            output.report("\n".join(map(_table, steps)).rstrip())
            problem += (
                ". To have slots install from the lock files, add those steps to it, and run: treeward trust"
            )
        raise TreewardError(problem)
    path, template = paths[0], TEMPLATE
    if treehouse.is_command():  # its clients expect no slot that they did not ask for
        path, template = paths[1], TEMPLATE.replace("\nkeep_ready", "\n# keep_ready")
    content = (template + ("\n".join(map(_table, steps)) or EXAMPLE)).encode(errors="replace")
    with open(path, "xb") as file:
        file.write(content)
    output.say(f"Created {text.short_path(path)}")
    if steps:
        output.say("\n".join(f"prepare: {text.printable(step.run)}" for step in steps))
        output.say("To let these steps set up each slot: treeward trust")
    return 0


def _table(step: config.Step) -> str:
    # JSON's strings and lists are TOML's too.
    lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in step._asdict().items())
    return f"[[prepare]]\n{''.join(lines)}"
