"""The packages that the user lets the model ask to activate."""

import os
import re
import stat
from typing import NamedTuple

from treeward import text
from treeward.agents.pi import settings
from treeward.errors import TreewardError

FILE_NAME = "package-activation.json"
_REPOSITORY = r"github\.com/[A-Za-z0-9][\w-]*/(?!\.\.?$)[\w.-]+"


class Package(NamedTuple):
    key: str
    repository: str
    manifest_name: str
    mutable_paths: tuple[str, ...]  # where a working copy of it would be, below the agent directory


def find(agent_directory: str, key: str) -> Package:
    path = os.path.join(agent_directory, FILE_NAME)
    packages = _read(path)
    for package in packages:
        if package.key == key:
            return package
    listed = text.some([package.key for package in packages], 20) or "nothing"
    raise TreewardError(f"{key[:80]!r} is not in {text.short_path(path)}, which lists {listed}")


def _read(path: str) -> list[Package]:
    shown = text.short_path(path)
    if not os.path.lexists(path):
        raise TreewardError(f"activation is off until the user lists the package in {shown}")
    status = os.lstat(path)
    if not stat.S_ISREG(status.st_mode) or status.st_nlink != 1 or status.st_uid != os.getuid():
        raise TreewardError(f"{shown} must be a regular file of your own, with no links")
    if status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise TreewardError(f"others can write {shown}; run: {text.command('chmod', '600', path)}")
    match settings.read_object(path):
        case {"version": int(version)} if version > 1:
            raise TreewardError(f"{shown} has version {version}, which needs a newer treeward")
        case {"version": 1, "packages": list(entries), **rest} if not rest:
            packages = [_package(entry, f"{shown}: package {n}") for n, entry in enumerate(entries, 1)]
        case _:
            raise TreewardError(f'{shown} must have exactly "version": 1 and a list of "packages"')
    keys, repositories = {p.key for p in packages}, {p.repository.lower() for p in packages}
    if not len(packages) == len(keys) == len(repositories):
        raise TreewardError(f"{shown} lists a key or a repository twice")
    return packages


def _package(entry: object, shown: str) -> Package:
    match entry:
        case {
            "key": str(key),
            "repository": str(repository),
            "manifestName": str(name),
            "mutableExtensionPaths": list(paths),
            **rest,
        } if key and name and not rest:
            if not re.fullmatch(_REPOSITORY, repository, re.ASCII) or repository.endswith(".git"):
                raise TreewardError(f"{shown}: the repository must be written github.com/OWNER/NAME")
            if not all(map(_is_below, paths)):
                raise TreewardError(f"{shown}: mutableExtensionPaths must lie below Pi's agent directory")
            return Package(key, repository, name, tuple(paths))
    raise TreewardError(f"{shown} must have exactly key, repository, manifestName and mutableExtensionPaths")


def _is_below(path: object) -> bool:
    return isinstance(path, str) and "\0" not in path and not {"", ".."} & set(path.split("/"))
