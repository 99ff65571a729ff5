"""Pointing at a slot's own files whatever variable leads into another checkout, or into a shared build."""

import json
import os
import shlex
import zlib
from contextlib import suppress
from typing import NamedTuple

from treeward import files
from treeward.pool.environment import configured, names, outside
from treeward.pool.ignored.caches import Caches
from treeward.pool.pool import HOME_NAME
from treeward.pool.record import Record
from treeward.vcs import markers, trees
from treeward.vcs.relatives import Relatives


class _Foreign(NamedTuple):
    """A path in another checkout."""

    root: str
    inner: str
    own: str  # the same place in the slot
    exists: bool  # whether the slot has it
    at_home: bool  # that checkout is the user's home, where most things are no part of the project


def moved(inherited: dict[str, str], record: Record, *, is_slot: bool = True) -> dict[str, str]:
    """To the record's path. Unless that `is_slot`, it builds in the very folders that the user chose."""
    mover = _Mover(record, inherited, is_slot)
    if is_slot:
        inherited = inherited | configured.outputs(inherited, record, mover.is_own)
    result = dict(inherited)
    for name in names.BUILDS:  # first, since a search path may lead into one
        if inherited.get(name):
            result[name] = mover.build(inherited[name], is_warm=name not in names.PROGRAMS)
    for name in names.SHARED_NAMES:
        result.pop(name, None)
    rules = {
        **dict.fromkeys(names.SEARCH_PATHS, mover.search_path),
        **dict.fromkeys(names.STORES, mover.output),
        names.PROJECT_ENVIRONMENT: mover.project_environment,
        **dict.fromkeys((*names.SOURCES, *names.ACTIVATED), mover.source),
    }
    for name in rules.keys() & inherited.keys():
        if (value := rules[name](inherited[name])) is not None:
            result[name] = value
            continue
        for dropped in (name, *names.ACTIVATED.get(name, ())):
            result.pop(dropped, None)
    loaded = mover.foreign(inherited.get("DIRENV_DIR", "").removeprefix("-"))
    if loaded and not loaded.at_home:
        for name in names.DIRENV:
            result.pop(name, None)
    return result


class _Mover:
    """Each rule gives a variable's new value, or None to drop it."""

    def __init__(self, record: Record, inherited: dict[str, str], is_slot: bool) -> None:
        self._record, self._inherited, self._is_slot = record, inherited, is_slot
        self._slot = (
            (markers.slot_of(record.path) or os.path.dirname(record.path)) if is_slot else record.path
        )
        self._subfolders: dict[str, str] = {}  # the slot's part of each shared build folder
        self._relatives = Relatives(record.store, record.repo)
        self._home = files.real_path(os.path.expanduser("~"))
        # poetry and virtualenvwrapper keep a checkout's virtualenv outside it.
        virtualenv = inherited.get("VIRTUAL_ENV", "")
        apart = os.path.isabs(virtualenv) and not self._relatives.split(virtualenv)
        self._tied = os.path.normpath(virtualenv) if apart and self._installs_another(virtualenv) else ""
        self._shared_environment = (
            self._if_shared(inherited.get(names.PROJECT_ENVIRONMENT, "")) if is_slot else ""
        )

    def foreign(self, path: str) -> _Foreign | None:
        root, inner = (self._relatives.split(path) if os.path.isabs(path) else None) or ("", "")
        if root in ("", self._record.path) or inner.split("/")[0] in (".git", ".jj", HOME_NAME):
            return None
        own = os.path.normpath(f"{self._record.path}/{inner}")
        return _Foreign(root, inner, own, os.path.exists(own), files.within(self._home, root))

    def output(self, path: str) -> str:
        found = self.foreign(path)
        return found.own if found and not found.at_home else path

    def is_own(self, path: str) -> bool:
        """Whether only this slot writes to the absolute path. cargo fills in the hash for each workspace."""
        real = files.real_path(path)
        return "{workspace-path-hash}" in path or any(
            files.within(real, place) for place in (self._record.path, self._slot)
        )

    def _if_shared(self, value: str) -> str:
        """The absolute path if it is in no checkout, so that all of them would write there. Else ""."""
        path = configured.expanded(value, self._inherited, self._record.path)
        path = os.path.normpath(os.path.join(self._record.path, path))
        # A link in the slot may lead out of it, and stays as its maker meant it.
        inside = files.within(path, self._record.path) or self.is_own(path)
        return "" if inside or self.output(path) != path else path

    def build(self, value: str, *, is_warm: bool) -> str:
        if not (path := self._if_shared(value)):
            return self.output(value)
        own = outside.shared(path)
        if self._is_slot:
            own = outside.subfolder(self._slot, self._record.worktree_id, path, is_warm=is_warm)
        self._subfolders[outside.shared(path)] = own
        return own

    def project_environment(self, value: str) -> str | None:
        """A virtualenv cannot hold another, so in place of a shared one, uv is left to make `.venv`."""
        return None if self._shared_environment else self.output(value)

    def _in_own_environment(self, path: str) -> str:
        """The same place in the slot's `.venv`, for a path in the shared project environment. Else ""."""
        shared = self._shared_environment
        inner = files.rest(os.path.normpath(path), shared) if shared else None
        return "" if inner is None else f"{self._record.path}/.venv{inner}"

    def _is_shared_virtualenv(self) -> bool:
        """uv may also install into a prefix such as /usr/local, which holds much else."""
        return os.path.exists(f"{self._shared_environment}/pyvenv.cfg")

    def source(self, value: str) -> str | None:
        if (own := self._in_own_environment(value)) and self._is_shared_virtualenv():
            return own if os.path.exists(own) else None
        paths = []
        for path in [value] if os.path.exists(value) else value.split(os.pathsep):
            found = self.foreign(path)
            if self._is_tied(path) or (found and not found.at_home and not found.exists):
                return None
            paths.append(found.own if found and not found.at_home else path)
        return os.pathsep.join(paths)

    def search_path(self, value: str) -> str | None:
        before = value.split(os.pathsep)
        after = [place for entry in before for place in self._places(entry)]
        if after == before:
            return value
        return os.pathsep.join(dict.fromkeys(after)) if after else None

    def _places(self, entry: str) -> list[str]:
        if own_bin := self._in_own_environment(entry):
            behind = self._tools_from(entry) if self._is_shared_virtualenv() else [entry]
            return behind if os.pathsep in own_bin else [own_bin, *behind]
        for shared, subfolder in self._subfolders.items():
            if (inner := files.rest(os.path.normpath(entry), shared)) is not None:
                rest = outside.without_subfolder(inner)
                # GOBIN, say, also holds the tools that the user has installed.
                behind = [entry] if rest == inner else []
                return behind if os.pathsep in subfolder else [subfolder + rest, *behind]
        if self._is_tied(entry):
            return self._tools_from(entry)
        if not (found := self.foreign(entry)):
            return [entry]
        # A colon would split the slot's path into two places that mean something else.
        own = [] if os.pathsep in found.own else [found.own]
        if found.at_home:
            return [*(own if found.exists else ()), entry]
        if found.exists or not os.path.exists(entry) or _is_built(found):
            return [*own, *self._tools_from(entry)]
        return [*own, entry]  # a toolchain, say, that only lives there

    def _is_tied(self, path: str) -> bool:
        return bool(self._tied) and files.within(os.path.normpath(path), self._tied)

    def _installs_another(self, virtualenv: str) -> bool:
        """Whether it has an editable install of another checkout."""
        import glob
        from urllib.parse import unquote

        for note in glob.glob(f"{glob.escape(virtualenv)}/lib/*/site-packages/*.dist-info/direct_url.json"):
            with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
                origin = json.loads(files.read_bytes(note) or b"")
                found = self.foreign(unquote(origin["url"].removeprefix("file://")))
                if origin["dir_info"]["editable"] and found and not found.at_home:
                    return True
        return False

    def _tools_from(self, directory: str) -> list[str]:
        """A folder that still leads to treeward and the agents in a `directory` that leaves the path."""
        tools = [name for name in names.TOOLS if os.path.isfile(f"{directory}/{name}")]
        key = zlib.crc32(os.fsencode("\0".join([directory, *tools])))
        folder = f"{self._record.store}/treeward-bin/{key:08x}"
        try:
            for name in tools:
                # Not a link: pnpm's scripts find their package from the path that they were called by.
                script = os.fsencode(f'#!/bin/sh\nexec {shlex.quote(f"{directory}/{name}")} "$@"\n')
                if files.read_bytes(f"{folder}/{name}") != script:
                    os.makedirs(folder, exist_ok=True)
                    files.replace_file(f"{folder}/{name}", script, 0o755)
        except OSError:  # a sandbox may forbid the write, and the command may need none of them
            return []
        return [folder] if tools and os.pathsep not in folder else []


def _is_built(found: _Foreign) -> bool:
    """Whether it lies in something that was installed or built for that checkout."""
    caches = Caches(found.root, [], [])
    return any(
        caches.is_cache(place)
        or caches.is_output(place)
        or any(os.path.exists(f"{found.root}/{place}/{mark}") for mark in ("pyvenv.cfg", "conda-meta"))
        for place in (*trees.parents(found.inner), found.inner)
    )
