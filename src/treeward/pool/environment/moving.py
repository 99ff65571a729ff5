"""Pointing at a slot's own files whatever variable leads into another checkout of its repository."""

import json
import os
import shlex
import zlib
from contextlib import suppress
from typing import NamedTuple

from treeward import files
from treeward.pool.environment import names
from treeward.pool.ignored.caches import Caches
from treeward.pool.pool import HOME_NAME
from treeward.pool.record import Record
from treeward.vcs import trees
from treeward.vcs.relatives import Relatives


class _Foreign(NamedTuple):
    """A path in another checkout."""

    root: str
    inner: str
    own: str  # the same place in the slot
    exists: bool  # whether the slot has it
    at_home: bool  # that checkout is the user's home, where most things are no part of the project


def moved(inherited: dict[str, str], record: Record) -> dict[str, str]:
    mover, result = _Mover(record, inherited.get("VIRTUAL_ENV", "")), dict(inherited)
    rules = {
        **dict.fromkeys(names.SEARCH_PATHS, mover.search_path),
        **dict.fromkeys(names.OUTPUTS, mover.output),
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

    def __init__(self, record: Record, virtualenv: str) -> None:
        self._record = record
        self._relatives = Relatives(record.store, record.repo)
        self._home = files.real_path(os.path.expanduser("~"))
        # poetry and virtualenvwrapper keep a checkout's virtualenv outside it.
        outside = os.path.isabs(virtualenv) and not self._relatives.split(virtualenv)
        self._tied = os.path.normpath(virtualenv) if outside and self._installs_another(virtualenv) else ""

    def foreign(self, path: str) -> _Foreign | None:
        root, inner = (self._relatives.split(path) if os.path.isabs(path) else None) or ("", "")
        if root in ("", self._record.path) or inner.split("/")[0] in (".git", ".jj", HOME_NAME):
            return None
        own = os.path.normpath(f"{self._record.path}/{inner}")
        return _Foreign(root, inner, own, os.path.exists(own), files.within(self._home, root))

    def output(self, path: str) -> str:
        found = self.foreign(path)
        return found.own if found and not found.at_home else path

    def source(self, value: str) -> str | None:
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
        if self._is_tied(entry):
            return self._tools_from(entry)
        if not (found := self.foreign(entry)):
            return [entry]
        # A colon would split the slot's path into two places that mean something else.
        own = [] if os.pathsep in found.own else [found.own]
        if found.at_home:
            return [*(own if found.exists else ()), entry]
        if found.exists or _is_built(found) or not os.path.exists(entry):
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
        or any(os.path.exists(f"{found.root}/{place}/{mark}") for mark in ("pyvenv.cfg", "conda-meta"))
        for place in (*trees.parents(found.inner), found.inner)
    )
