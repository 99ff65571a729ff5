"""The build folders that tools' config files name, each as the variable that would outrank its file."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from treeward import files, vcs
from treeward.errors import VcsError
from treeward.pool.record import Record

_CARGO = {"target-dir": "CARGO_BUILD_TARGET_DIR", "build-dir": "CARGO_BUILD_BUILD_DIR"}
_DEEPEST_INCLUDE = 8


def outputs(variables: Mapping[str, str], record: Record, is_own: Callable[[str], bool]) -> dict[str, str]:
    """Those that are not the slot's own, and that no variable outranks already."""
    found = {**_of_go(variables), **_of_cargo(variables, record, is_own)}
    if variables.get("CARGO_TARGET_DIR"):
        found.pop(_CARGO["target-dir"], None)
    return {name: path for name, path in found.items() if not variables.get(name)}


def _of_go(variables: Mapping[str, str]) -> dict[str, str]:
    """What `go env -w` has stored."""
    if sys.platform == "darwin":
        settings = os.path.expanduser("~/Library/Application Support")
    else:
        settings = variables.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    lines = _text(variables.get("GOENV") or f"{settings}/go/env").splitlines()
    places = [line.removeprefix("GOBIN=") for line in lines if line.startswith("GOBIN=/")]
    return {"GOBIN": places[-1]} if places else {}


def cargo_home(variables: Mapping[str, str]) -> str:
    return os.path.abspath(variables.get("CARGO_HOME") or os.path.expanduser("~/.cargo"))


def expanded(template: str, variables: Mapping[str, str], root: str) -> str:
    """cargo's `build-dir`, as far as it is the same for every workspace."""
    return template.replace("{cargo-cache-home}", cargo_home(variables)).replace("{workspace-root}", root)


def _of_cargo(variables: Mapping[str, str], record: Record, is_own: Callable[[str], bool]) -> dict[str, str]:
    home, root = cargo_home(variables), record.path

    def read(folder: str) -> dict[str, str]:
        # The older name wins where there are both.
        path = next(filter(os.path.isfile, (f"{folder}/config", f"{folder}/config.toml")), "")
        named = _cargo_file(path, _DEEPEST_INCLUDE) if path else {}
        return {
            name: os.path.normpath(os.path.join(base, expanded(value, variables, root)))
            for name, (base, value) in named.items()
        }

    found = read(home)
    for end in (*(at for at, letter in enumerate(root) if letter == "/"), len(root)):  # the nearest wins
        found |= read(f"{root[:end]}/.cargo")
    shared = {name: path for name, path in found.items() if not is_own(path)}
    places = variables.get("PATH", "").split(os.pathsep)
    if os.path.isdir(home) or any(os.path.isfile(f"{place}/cargo") for place in places):
        for folder in _inner_cargo_folders(record):
            for name, path in read(f"{root}/{folder}").items():
                if name not in shared and not is_own(path):
                    # One variable serves the whole checkout, and must not move what its top project builds.
                    usual = found.get(name, f"{root}/target")
                    shared[name] = usual if os.path.exists(f"{root}/Cargo.toml") else path
    return shared


def _inner_cargo_folders(record: Record) -> list[str]:
    patterns = ("*/.cargo/config", "*/.cargo/config.toml")
    found = [path for path in record.seeds if "/.cargo/config" in path]
    with suppress(VcsError):  # the command may be there to mend the slot
        found += vcs.tracked_like(record.flavor, record.path, patterns)
    return sorted(set(map(os.path.dirname, found)))


def _cargo_file(path: str, depth: int) -> dict[str, tuple[str, str]]:
    """Each variable's value, after the folder that it is relative to."""
    content = _text(path)
    if not any(word in content for word in (*_CARGO, "include")):
        return {}
    import tomllib

    try:
        settings = tomllib.loads(content)
    except (ValueError, RecursionError):  # cargo refuses to build, and says why
        return {}
    folder, build = os.path.dirname(path), settings.get("build")
    found: dict[str, tuple[str, str]] = {}
    if depth:
        for included in _included(settings.get("include")):
            found |= _cargo_file(os.path.join(folder, included), depth - 1)
    for key, name in _CARGO.items():
        if isinstance(build, dict) and isinstance(value := build.get(key), str) and "\0" not in value:
            found[name] = (os.path.dirname(folder), value)
    return found


def _included(setting: Any) -> Iterator[str]:
    for entry in setting if isinstance(setting, list) else [setting]:
        if isinstance(path := entry.get("path") if isinstance(entry, dict) else entry, str):
            yield path


def _text(path: str) -> str:
    return os.fsdecode(files.read_if_plain(path))
