"""Write a treeward.toml, with steps for this repository's lock files and every setting explained."""

import argparse
import json
import os

from treeward import config, text, vcs
from treeward.cli import output, target
from treeward.errors import TreewardError
from treeward.interop import treehouse
from treeward.pool import operations, unseeded
from treeward.pool.operations import SlotPool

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

# Variables for each slot's commands, once you have allowed them with `treeward trust`.
# [env]
# PORT = "$TREEWARD_PORT"

# These run in the slot, once you have allowed them with `treeward trust`.
{hooks}
# post_create = ["cp .env.example .env"]
# task_start = ["createdb app_$TREEWARD_TASK_ID"]
# pre_land = ["npm test"]

# A step runs before a worktree is handed out, if its inputs or outputs have changed since it last ran there.
"""
NO_HOOKS = """\
# [hooks]
# pre_return = []
# task_end = ["dropdb app_$TREEWARD_TASK_ID"]"""
# With -p, Compose goes by its own labels, and spares a volume that the file shares with others.
_COMPOSE = '[ -z "$TREEWARD_COMPOSE_NAME" ] || docker compose -p "$TREEWARD_COMPOSE_NAME"'
COMPOSE_HOOKS = f"""\
[hooks]
# Each task has a Compose project. It is stopped at parking, and removed with its volumes when the task ends.
pre_return = ['{_COMPOSE} stop']
task_end = ['{_COMPOSE} down --volumes']"""
COMPOSE_FILES = ("compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml")
EXAMPLE = """\
# [[prepare]]
# run = "npm ci"
# inputs = ["package-lock.json"]
# outputs = ["node_modules"]
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--seed", action="store_true", help="have slots get the ignored .env and .npmrc files"
    )
    target.add_root(parser)


def run(arguments: argparse.Namespace) -> int:
    root = vcs.discover(os.getcwd()).root
    if root is None:
        raise TreewardError("a bare repository has no place for a treeward.toml; run this in a checkout")
    paths = [os.path.join(root, name) for name in config.FILE_NAMES]
    pool = target.here(arguments)
    steps = operations.suggested_steps(pool)
    has_compose = any(os.path.isfile(f"{root}/{name}") for name in COMPOSE_FILES)
    # A new treeward.toml would silently hide the settings in treehouse's file.
    if existing := next(filter(os.path.lexists, paths), None):
        if _offer_seeds(pool, agreed=arguments.seed) or arguments.seed:
            return 0
        problem = f"{text.short_path(existing)} already exists, and treeward reads it"
        if lacking := [
            step for step in steps if not any(_is_for_same(step, each) for each in pool.config.steps)
        ]:
            output.report("\n".join(map(_table, lacking)).rstrip())
            problem += (
                ". To have slots install from the lock files, add those steps to it, and run: treeward trust"
            )
        if has_compose and not pool.config.has_hook("task_end"):
            output.report(COMPOSE_HOOKS)
            problem += (
                ". To have each task's containers end with it, add those hooks, and run: treeward trust"
            )
        raise TreewardError(problem)
    path, template = paths[0], TEMPLATE.format(hooks=COMPOSE_HOOKS if has_compose else NO_HOOKS)
    if treehouse.is_command():  # its clients expect no slot that they did not ask for
        path, template = paths[1], template.replace("\nkeep_ready", "\n# keep_ready")
    content = (template + ("\n".join(map(_table, steps)) or EXAMPLE)).encode(errors="replace")
    with open(path, "xb") as file:
        file.write(content)
    output.say(f"Created {text.short_path(path)}")
    if steps:
        output.say("\n".join(f"prepare: {text.printable(step.run)}" for step in steps))
    if has_compose:
        output.say("hooks: stop a task's containers at parking, and remove them and their volumes at its end")
    if steps or has_compose:
        output.say("To let these commands run in each slot: treeward trust")
    _offer_seeds(pool, agreed=arguments.seed)
    return 0


def _offer_seeds(pool: SlotPool, *, agreed: bool) -> bool:
    """Whether any were added. They often hold secrets, so it is the user who decides."""
    if not (found := unseeded.find(pool)):
        if agreed:
            output.say("There is no ignored .env or .npmrc file that slots lack.")
        return False
    lacking = f"Slots will lack these ignored files: {text.some(found, 20)}."
    if not (agreed or output.confirm(f"{lacking}\nCopy them into each slot?")):
        output.say(
            f"{'' if output.interactive() else f'{lacking} '}To have them copied: treeward init --seed"
        )
        return False
    output.say(
        f"Slots will get {text.some(found, 20)}, as listed in {text.short_path(unseeded.add(pool, found))}"
    )
    return True


def _is_for_same(step: config.Step, other: config.Step) -> bool:
    return step.run == other.run or step.inputs[0] in other.inputs


def _table(step: config.Step) -> str:
    # JSON's strings and lists are TOML's too.
    given = ((key, value) for key, value in step._asdict().items() if value is not None)
    lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in given)
    return f"[[prepare]]\n{''.join(lines)}"
