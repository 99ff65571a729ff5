"""Checks of the installed hosts: whether each is guarded, is a tested release, and has its sandbox on."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from treeward import text
from treeward.agents import registry
from treeward.agents.hooks.protection import Gap
from treeward.agents.installer import Status, installer_of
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
    connections = list(_connections(name, title))
    if version is None and not connections:
        return
    if (gap := _gap(host)) and (connections or not gap.pending):
        unguarded = Check(name, WARNING, f"{title} is unguarded: {gap.reason}", gap.next_step)
        connections = [*(each for each in connections if each.status != OK), unguarded]
    yield from connections or [Check(name, NOTE, f"{title} is not guarded", f"treeward setup {name}")]
    yield _sandbox(host)
    if version is None:
        return
    if not version:
        yield Check(name, NOTE, f"`{host.program} --version` gave no version; {host.tested} was tested")
    elif _numbers(version) < _numbers(host.tested):
        yield Check(name, WARNING, f"{title} is older than {host.tested}, which was tested", "upgrade it")


def _gap(host: registry.HostSpec) -> Gap | None:
    try:
        return host.gap()
    except (TreewardError, OSError):
        return None  # `_connections` reports a file that cannot be read


def _sandbox(host: registry.HostSpec) -> Check:
    """The guard sees only a command's text. A sandbox also stops what a script does."""
    sandbox = host.sandbox()
    if sandbox and sandbox.is_on:
        return Check(
            "sandbox", OK, f"{host.title}'s own is on, so it also stops scripts that write elsewhere"
        )
    found = f"{host.title}'s own is off" if sandbox else f"{host.title} has none"
    detail = f"{found}, so a script that it runs can write outside its worktree"
    return Check("sandbox", NOTE, detail, sandbox.to_turn_on if sandbox else "")


def _connections(name: str, title: str) -> Iterator[Check]:
    installer = installer_of(name)
    in_projects = [False]
    if "project" in installer.flags and layout.root_of(os.getcwd()) not in (None, os.path.expanduser("~")):
        in_projects.append(True)
    for project in in_projects:
        again = f"treeward setup {name}{' --project' if project else ''}"
        whose = "this repository's hooks" if project else "its hooks"
        try:
            status = installer(project=project).status()
        except (TreewardError, OSError) as error:
            yield Check(name, WARNING, f"{title}: {text.failure(error)}", f"mend that, then: {again}")
            continue
        if status is Status.CURRENT:
            yield Check(name, OK, f"{title}: {whose} are in place and current")
        elif status is Status.OUTDATED:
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
