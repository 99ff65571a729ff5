"""A pool's place on disk, with its repository and settings."""

import os
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from treeward import config as settings
from treeward import files, locks, text, vcs
from treeward.config import Config
from treeward.errors import TreewardError
from treeward.interop import treehouse
from treeward.pool import slot as slots
from treeward.pool.record import Record
from treeward.pool.slot import Slot, slot_at
from treeward.vcs import markers, traits
from treeward.vcs.protocol import Base, NoRepository, Repository

if TYPE_CHECKING:
    from treeward.tasks.upkeep import Upkeep
    from treeward.vcs.branches import Branches

HOME_NAME = ".treeward"
Notify = Callable[[str], None]


class SlotPool:
    def __init__(
        self, directory: str, flavor: str, store: str, repo: str | None, config: Config, notify: Notify
    ) -> None:
        self.directory = directory
        self.flavor = flavor
        self.traits = traits.of(flavor)
        self.store = store
        self.repo = repo
        self.config = config
        self.notify = notify
        for warning in config.warnings:
            notify(warning)

    def reopened(self, notify: Notify) -> "SlotPool":
        """The same pool and settings, with nothing else remembered."""
        return SlotPool(self.directory, self.flavor, self.store, self.repo, self.config, notify)

    @classmethod
    def at(cls, place: str, root: str | None, notify: Notify, flavor: str = "") -> "SlotPool":
        """The pool of the repository that `place` lies in. From inside a slot, that slot's pool."""
        slot = slot_at(place)
        record = slot and slot.peek()
        try:
            repository = vcs.discover(place, flavor)
        except NoRepository:
            if slot and record:
                return cls.of(slot, notify)
            raise
        inside = record if record and record.store == repository.store else None
        if inside and not repository.root and os.path.isdir(inside.repo):
            repository.root = inside.repo
        config = settings.load(repository.root)
        if slot and not root and (inside or not record):
            directory = slot.pool_directory
        else:
            directory = _pool_in(
                pools_home(root or config.root, repository.root or repository.store), repository
            )
        pool = cls(directory, repository.flavor, repository.store, repository.root, config, notify)
        pool.repository = pool._tuned(repository)
        return pool

    @classmethod
    def of(cls, slot: Slot, notify: Notify) -> "SlotPool":
        """The pool that a slot belongs to, even if its repository is gone."""
        record = slot.peek()
        if record is None:
            return cls.at(_checkout_in(slot), None, notify)
        repo = record.repo if os.path.isdir(record.repo) else None
        return cls(slot.pool_directory, record.flavor, record.store, repo, settings.load(repo), notify)

    @cached_property
    def repository(self) -> Repository:
        return self._tuned(vcs.reopen(self.flavor, self.store, self.repo))

    def upkeep(self) -> "Upkeep":
        """For a slot that has a task. A pool with none never loads their code."""
        from treeward.tasks.upkeep import Upkeep

        return Upkeep(self)

    def _tuned(self, repository: Repository) -> Repository:
        repository.fetch_timeout = self.config.fetch_timeout
        return repository

    @cached_property
    def branches(self) -> "Branches":
        return vcs.branches_of(self.repository)

    @cached_property
    def remote(self) -> str:
        return self.repository.remote(self.config.remote)

    @property
    def name(self) -> str:
        return repository_name(self.store)

    @property
    def home(self) -> str:
        return os.path.dirname(self.directory)

    @property
    def rescues(self) -> str:
        # Inside the repository, they would go with it, or with a `git clean -x`.
        in_project = self.repo and files.within(self.home, self.repo)
        return f"{pools_home('', None) if in_project else self.home}/rescue"

    def slots(self) -> list[tuple[Slot, Record | None]]:
        """This clone's slots. The record is None where it cannot be read."""
        found = ((slot, slot.peek()) for slot in slots.recorded(self.directory))
        return [(slot, record) for slot, record in found if not record or record.store == self.store]

    def slot_named(self, name: str) -> Slot:
        known = {slot.name: slot for slot, _ in self.slots()}
        if name not in known:
            names = f"the slots are {', '.join(known)}" if known else "the pool is empty"
            raise TreewardError(f"no worktree named {name!r}; {names}")
        return known[name]

    def base(self, name: str = "") -> Base:
        return self.repository.base(name or self.config.base_branch, self.remote)

    def idle_base(self, record: Record) -> Base:
        """The base that a returned slot is reset to: the configured base, else its own, else the default."""
        name = self.config.base_branch or record.base
        try:
            return self.repository.base(name, self.remote)
        except TreewardError as error:
            base = self.repository.base("", self.remote)
            self.notify(f"{error}. Using {text.printable(base.name)} instead.")
            return base

    def create(self) -> None:
        if os.path.exists(f"{self.directory}/{treehouse.STATE_FILE}"):
            return
        os.makedirs(self.directory, exist_ok=True)
        if not os.path.exists(f"{self.home}/.gitignore"):
            files.replace_file(f"{self.home}/.gitignore", b"*\n")  # the root may lie in a repository
        files.replace_file(f"{self.directory}/{treehouse.STATE_FILE}", treehouse.MARKER)

    def lock(self) -> locks.Lock:
        """The pool-wide lock: for picking a number and registering a worktree, never for slow work."""
        lock = locks.wait_for_lock(f"{self.directory}/pool.lock", slots.PATIENCE)
        if lock is None:
            raise TreewardError(f"another treeward command is holding {text.short_path(self.directory)}")
        return lock

    @contextmanager
    def turn(self, kind: str, name: str) -> Iterator[None]:
        """Takes turns with other commands that ask for the same holder's slot, or the same branch."""
        path = f"{self.directory}/{kind}-{_digest(name)}.lock"
        lock = locks.wait_for_lock(path, float("inf")) if name else None
        try:
            yield
        finally:
            if lock:
                files.remove_file(path)
                lock.release()


def pools_home(root: str, repo: str | None) -> str:
    """The directory that holds the pools. A relative root starts at the repository."""
    root = os.path.expanduser(expand_variables(root, "root") or "~")
    if not os.path.isabs(root) and not repo:
        raise TreewardError(f"the root {root!r} is relative, so it needs a repository; give an absolute one")
    return files.real_path(os.path.join(repo or "/", root, HOME_NAME))


def expand_variables(value: str, setting: str) -> str:
    if "$" not in value:
        return value

    def lookup(match: re.Match[str]) -> str:
        if not os.environ.get(name := match[1] or match[2]):
            raise TreewardError(f"{setting} uses ${name}, which is empty or not set")
        return os.environ[name]

    return re.sub(r"\$(?:\{(\w+)\}|([A-Za-z_]\w*))", lookup, value)


def every_pool(home_directory: str, notify: Notify) -> list[SlotPool]:
    """One for each clone that has slots under this root."""
    pools: dict[tuple[str, str], SlotPool] = {}
    for name in sorted(files.names_in(home_directory)):
        for slot in slots.recorded(f"{home_directory}/{name}"):
            record = slot.peek()
            if record and (name, record.store) in pools:
                continue
            try:
                pool = SlotPool.of(slot, notify)
                pools.setdefault((name, pool.store), pool)
            except TreewardError as error:
                notify(f"Passing over {text.short_path(slot.directory)}: {error}")
    return list(pools.values())


def repository_name(store: str) -> str:
    """A clone's name. It comes from the shared git directory, so every checkout gives the same one."""
    parent, name = os.path.split(store.removesuffix("/repo") if store.endswith("/.jj/repo") else store)
    return (os.path.basename(parent) if name.startswith(".") else name.removesuffix(".git")) or "repo"


def _digest(value: str) -> str:
    # Loading hashlib is slow. Two clones that collide only share a directory: each record names its own.
    return f"{zlib.crc32(os.fsencode(value)):08x}"


def _pool_in(home_directory: str, repository: Repository) -> str:
    directory = f"{home_directory}/{repository_name(repository.store)}-{_digest(repository.store)}"
    first = next(filter(None, map(Slot.peek, slots.numbered(directory))), None)
    if first and first.store == repository.store:
        return directory

    return follow_move(home_directory, repository) or directory


def _checkout_in(slot: Slot) -> str:
    for name in files.names_in(slot.directory):
        if markers.slot_of(f"{slot.directory}/{name}") == slot.directory:
            return f"{slot.directory}/{name}"
    slot.require()
    raise TreewardError(f"cannot tell which repository {text.short_path(slot.directory)} belongs to")


def follow_move(home: str, repository: Repository) -> str:
    """Reconnect this clone's slots under `home`, and return their pool. "" if it has none there."""
    directory = ""
    for registration in repository.registrations():
        old_pool, number = os.path.split(registration.slot)
        # The root may have moved too, if it lies in the repository.
        slot = Slot(f"{home}/{os.path.basename(old_pool)}/{number}")
        record = slot.peek() if registration.slot else None
        if not record or record.worktree_id != registration.worktree_id:
            continue
        if record.store != repository.store:
            path = record.path
            if (inner := files.rest(path, registration.slot)) is not None:
                path = slot.directory + inner
            pointer = markers.pointer_of(path)
            # A repository that was copied takes along only the slots that were copied with it.
            taken = os.path.exists(pointer) and not files.within(pointer, repository.store)
            if not pointer and os.path.lexists(path):
                continue
            if path == record.path and (taken or (not pointer and os.path.exists(record.store))):
                continue
            with slot.lock():
                if pointer:
                    repository.relink(path, record.worktree_id, slot.directory)
                slot.write(
                    slot.require()._replace(path=path, store=repository.store, repo=repository.root or "")
                )
        directory = slot.pool_directory
    return directory
