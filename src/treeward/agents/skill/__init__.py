"""The skill that teaches an agent to start and steer tasks. Every host reads the same file."""

import os
from collections.abc import Iterator

from treeward import files, text
from treeward.agents import registry
from treeward.agents.hooks.install import HookInstaller
from treeward.agents.hooks.own_files import OwnFiles
from treeward.agents.installer import Installer
from treeward.errors import TreewardError

_PATH = "skills/treeward-tasks/SKILL.md"
_MARK = "Written by `treeward setup`"


def is_current(host: str, installer: Installer) -> bool:
    return not _files(host, installer).differing()


def add(host: str, installer: Installer) -> Iterator[str]:
    own = _files(host, installer)
    try:
        own.require_room()
    except TreewardError as error:  # the guard works without it
        yield str(error)
        return
    if own.write():
        yield f"Added a skill for starting tasks: {text.short_path(f'{own.directory}/{_PATH}')}"


def remove(host: str, installer: Installer) -> None:
    _files(host, installer).remove()


def _files(host: str, installer: Installer) -> OwnFiles:
    if isinstance(installer, HookInstaller):
        folder = installer._folder
    else:
        folder = registry.HOSTS[host].load("settings").agent_directory()
    content = files.read_bytes(os.path.join(os.path.dirname(__file__), "SKILL.md")) or b""
    return OwnFiles(folder, {_PATH: content.decode()}, (_MARK,))
