"""The variables that the `[env]` tables give a slot, and those that its steps' tools need."""

import os
from collections import defaultdict
from string import Template

from treeward import config
from treeward.errors import TreewardError
from treeward.pool import hooks
from treeward.pool.environment import links
from treeward.pool.pool import SlotPool
from treeward.pool.record import Record
from treeward.pool.slot import Slot

NAMES = (
    "TREEWARD_ENV"  # lists what the tables have set, so that it does not follow a command to another checkout
)


def inherited() -> list[str]:
    return [NAMES, *os.environ.get(NAMES, "").split()]


def applied(variables: dict[str, str], slot: Slot, record: Record) -> dict[str, str]:
    """Each value may use any variable, and so those above it."""
    if not (pool := _pool(slot, record)):
        return variables
    steps = pool.config.steps
    copying = [each for each in links.copying(steps, record.path).items() if each[0] not in variables]
    result, own = variables | links.own_cache(variables, slot, record, steps), []
    for name, value in [*copying, *_entries(pool)]:
        template = Template(value)
        result[name] = template.safe_substitute(defaultdict(str, result))
        if (
            name not in template.get_identifiers()
        ):  # one that adds to the caller's, as for PATH, is still theirs
            own.append(name)
    result |= links.overruling(result, steps, record.path)
    return result | ({NAMES: " ".join(dict.fromkeys(own))} if own else {})


def _pool(slot: Slot, record: Record) -> SlotPool | None:
    repo = record.repo if os.path.isdir(record.repo) else None
    try:
        settings = config.load(repo)
    except TreewardError:  # every command reports that, but an agent's hook must go on
        return None
    return SlotPool(slot.pool_directory, record.flavor, record.store, repo, settings, lambda message: None)


def _entries(pool: SlotPool) -> list[tuple[str, str]]:
    settings, entries = pool.config, []
    # Poetry's own settings may send it to another virtualenv than the one that its step has filled.
    if any("POETRY_VIRTUALENVS_IN_PROJECT=true" in step.run for step in settings.steps):
        entries.append(("POETRY_VIRTUALENVS_IN_PROJECT", "true"))
    entries += (settings.user_env or {}).items()
    if settings.repo_env and hooks.is_trusted(pool):
        entries += settings.repo_env.items()
    return entries
