"""Adding a slot to the pool, and deciding where its checkout goes."""

import itertools
import os
import re
from contextlib import suppress

from treeward import files, locks, text
from treeward.errors import TreewardError
from treeward.interop import treehouse
from treeward.pool import ports
from treeward.pool import record as records
from treeward.pool import slot as slots
from treeward.pool.pool import SlotPool, expand_variables
from treeward.pool.record import Record, Stage
from treeward.pool.recovery import restart
from treeward.pool.release import remove, start_directories
from treeward.pool.slot import Slot
from treeward.vcs import durable, runner


def room(pool: SlotPool) -> int:
    """How many more slots there may be. One that is deleted, or unknown to its repository, takes no room."""
    known = {each.worktree_id for each in pool.repository.registrations()}
    present = (
        not record or record.intent or (os.path.lexists(record.path) and record.worktree_id in known)
        for _, record in pool.slots()
    )
    return pool.config.max_trees - sum(map(bool, present))


def add(pool: SlotPool, commit: str, reserved: int) -> tuple[Slot, Record, locks.Lock] | None:
    """Make a slot with an empty checkout, and lock it. None if all the room is `reserved` for waiters."""
    with pool.lock():
        if room(pool) <= reserved:
            return None
        slot, path, lock = _pick(pool)
        worktree_id = pool.repository.new_worktree_id(os.urandom(6).hex())
        record = Record(path, pool.flavor, pool.store, worktree_id, pool.repo or "", records.now())
        try:
            with ports.reserved(pool, slot) as port:
                record = slot.intend(record._replace(port=port), Stage.CREATING)
            restart.vouch_for(slot)
            durable.sync_all([pool.directory, pool.home])  # the names that lead to the record
            os.makedirs(os.path.dirname(path), exist_ok=True)
            pool.repository.register(path, worktree_id, slot.directory, commit)
        except BaseException as error:
            runner.abandon_all()
            failure = error
        else:
            return slot, record, lock
    with lock, suppress(TreewardError, OSError):  # else the intent stays, for the next command
        remove.discard_unborn(pool, slot, record)
    raise failure


def next_numbers(pool: SlotPool) -> "itertools.count[int]":
    return itertools.count(max((int(slot.name) for slot in slots.recorded(pool.directory)), default=0) + 1)


def _pick(pool: SlotPool) -> tuple[Slot, str, locks.Lock]:
    registered = {each.path for each in pool.repository.registrations()}
    for number in itertools.islice(next_numbers(pool), 1000):
        slot, path = Slot(f"{pool.directory}/{number}"), path_for(pool, number)
        start_directories.clear(path)
        if os.path.lexists(path) or path in registered:
            pool.notify(f"Passing over {text.short_path(path)}: something that is not a slot is there.")
            continue
        with suppress(FileExistsError):
            os.mkdir(slot.directory)
        if os.path.isdir(slot.directory) and (lock := slot.try_lock()):
            return slot, path, lock
    raise TreewardError("found no free path for a new slot in 1000 tries")


PLACEHOLDERS = ("pool", "slot", "repo", "repo_parent")


def path_for(pool: SlotPool, number: int) -> str:
    if pool.config.worktree_path:
        return _from_template(pool, number)
    return f"{pool.directory}/{number}/{pool.name}{f'-{number}' if pool.config.unique_leaf else ''}"


def check_template(pool: SlotPool) -> None:
    """Refuse a bad template now, though it matters only when the pool grows."""
    if not pool.config.worktree_path:
        return
    if path_for(pool, 1) == path_for(pool, 2):
        raise _bad(pool, "gives every slot the same directory")
    if pool.config.unique_leaf:
        pool.notify("worktree_path is set, so unique_leaf has no effect.")


def _from_template(pool: SlotPool, number: int) -> str:
    template = os.path.expanduser(expand_variables(pool.config.worktree_path, "worktree_path"))
    used = set(re.findall(r"\{([^{}]*)\}", template))
    if unknown := used.difference(PLACEHOLDERS):
        raise _bad(pool, f"has the unknown placeholder {{{min(unknown)}}}; use {', '.join(PLACEHOLDERS)}")
    if "slot" not in used or used.isdisjoint({"pool", "repo"}):
        raise _bad(pool, "must contain {slot}, and {pool} or {repo}")
    repo = pool.repo or pool.store
    values = dict(
        zip(PLACEHOLDERS, (pool.directory, str(number), pool.name, os.path.dirname(repo)), strict=True)
    )
    spelt = re.sub(r"\{(\w+)\}", lambda match: values[match[1]], template)
    if not os.path.isabs(spelt):
        raise _bad(pool, "must give an absolute path")
    path = files.real_path(spelt)
    if any(files.within(place, path) for place in (repo, pool.store, pool.directory)):
        raise _bad(pool, "gives a path that is, or contains, the repository or the pool")
    if files.within(path, pool.directory):
        if os.path.dirname(path) != f"{pool.directory}/{number}":
            raise _bad(pool, "may lie in the pool only as {pool}/{slot}/NAME")
    elif files.within(path, repo) or files.within(path, pool.store):
        raise _bad(pool, "gives a path inside the repository")
    elif files.within(path, pool.home) or _in_a_pool(path):
        raise _bad(pool, "gives a path inside another pool")
    return path


def _in_a_pool(path: str) -> bool:
    while path != "/":
        path = os.path.dirname(path)
        if os.path.exists(f"{path}/{treehouse.STATE_FILE}"):
            return True
    return False


def _bad(pool: SlotPool, problem: str) -> TreewardError:
    return TreewardError(f"worktree_path {text.command(pool.config.worktree_path)} {problem}")
