"""Checks of the hosts that are installed: whether each is connected, and whether its release was tested."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from treeward import text
from treeward.agents import registry
from treeward.doctor import NOTE, OK, WARNING, Check
from treeward.errors import TreewardError
from treeward.vcs import layout

_PATIENCE = 30


def check() -> Iterator[Check]:
    with ThreadPoolExecutor() as threads:  # some take seconds to start
        versions = list(threads.map(_version, registry.HOSTS.values()))
    found = [
        each
        for (name, host), version in zip(registry.HOSTS.items(), versions, strict=True)
        for each in _check_one(name, host, version)
    ]
    programs = ", ".join(host.program for host in registry.HOSTS.values())
    yield from found or [Check("hosts", NOTE, f"none of these is on PATH: {programs}")]


def _check_one(name: str, host: registry.HostSpec, version: str | None) -> Iterator[Check]:
    """`version` is None if the program is not on PATH. An editor may still run it, and its hooks."""
    title = f"{host.title} {version or ''}".strip()
    connections = list(_connections(name, host, title))
    if version is None:
        yield from connections
        return
    yield from connections or [Check(name, NOTE, f"{title} is not guarded", f"treeward setup {name}")]
    if not version:
        yield Check(name, NOTE, f"`{host.program} --version` gave no version; {host.tested} was tested")
    elif _numbers(version) < _numbers(host.tested):
        yield Check(name, WARNING, f"{title} is older than {host.tested}, which was tested", "upgrade it")


def _connections(name: str, host: registry.HostSpec, title: str) -> Iterator[Check]:
    installer = host.load("install")
    in_project = "project" in installer.FLAGS and layout.root_of(os.getcwd()) not in (
        None,
        os.path.expanduser("~"),
    )
    for project in (False, True) if in_project else (False,):
        again = f"treeward setup {name}{' --project' if project else ''}"
        whose = "this repository's hooks" if project else "its hooks"
        try:
            status = installer.status(project)
        except (TreewardError, OSError) as error:
            yield Check(name, WARNING, f"{title}: {text.failure(error)}", f"mend that, then: {again}")
            continue
        if status == registry.CURRENT:
            yield Check(name, OK, f"{title}: {whose} are in place and current")
        elif status == registry.OUTDATED:
            yield Check(
                name, WARNING, f"{title}: {whose} differ from those that this treeward installs", again
            )


def _version(host: registry.HostSpec) -> str | None:
    if not (program := shutil.which(host.program)):
        return None
    try:
        said = subprocess.run(
            [program, "--version"], stdin=subprocess.DEVNULL, capture_output=True, cwd="/", timeout=_PATIENCE
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    found = re.search(rb"\d+\.\d+\.\d+", said.stdout + said.stderr)
    return found[0].decode() if found and not said.returncode else ""


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]
