"""`treeward setup` for every host with hooks. A host's subclass says where they go, and in what form."""

import json
import os
import site
import subprocess
import sys
import tempfile
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from functools import cached_property
from types import MappingProxyType
from typing import Any

from treeward import text
from treeward.agents import discovery
from treeward.agents.hooks.hook_settings import HOST_TIMEOUT, Hooks, Settings
from treeward.agents.hooks.own_files import UNANSWERED, OwnFiles
from treeward.agents.installer import Installer, Status
from treeward.errors import TreewardError
from treeward.vcs import layout


class HookInstaller(Installer):
    flags: Mapping[str, str] = MappingProxyType(
        {"project": "use this repository's settings, and not your own"}
    )

    host: str
    project_folder: str  # what stands for `users_folder` in a repository
    settings_file = ""  # the file there that takes the hooks; "" if one of `own_files` has them
    has_comments = False  # that file may have them
    before_tool = "PreToolUse"  # the host's name for that event
    shell_tool = "Bash"
    marks: tuple[str, ...] = (UNANSWERED,)  # see `OwnFiles`
    restart = ""  # what to say once something has changed

    @abstractmethod
    def users_folder(self) -> str: ...

    @abstractmethod
    def hooks(self) -> Hooks: ...

    def own_files(self) -> dict[str, str]:
        """The whole files to write, by their paths in the folder."""
        return {}

    def add(self) -> Iterator[str]:
        where = self._where()
        self._files.require_room()
        hooks = self.hooks()
        _check(hooks, self.before_tool, self.shell_tool)
        changed = self.settings.apply(hooks) if self.settings_file else False
        changed |= self._files.write()
        yield f"Added treeward's hooks to {where}." if changed else f"{where} has treeward's hooks already."
        yield "Checked: in plan mode they refuse a write and let a read through."
        if changed and self.restart:
            yield self.restart

    def remove(self) -> Iterator[str]:
        if discovery.describe(discovery.own()):
            raise TreewardError("a session cannot remove its own guard. Run this in a terminal of your own.")
        changed = self.settings.apply({}) if self.settings_file else False
        changed |= self._files.remove()
        where = self._where()
        yield f"Removed treeward's hooks from {where}." if changed else f"No treeward hook is in {where}."

    def status(self) -> Status:
        is_there = not self.settings.has({}) if self.settings_file else self._files.exist()
        if not is_there:
            return Status.MISSING
        if self._files.differing() or (self.settings_file and not self.settings.has(self.hooks())):
            return Status.OUTDATED
        return Status.CURRENT

    @property
    def in_project(self) -> bool:
        return "project" in self.given

    @property
    def program(self) -> list[str]:
        """How a hook starts treeward. A project's settings are shared, so they cannot name a path of ours."""
        if self.in_project:
            return ["treeward"]
        script = os.path.abspath(sys.argv[0])
        if os.path.basename(script) == "treeward":
            return [script]
        return [sys.executable, "-P", "-m", "treeward"]

    @cached_property
    def settings(self) -> Settings:
        return Settings(f"{self._folder}/{self.settings_file}", self.host, comments=self.has_comments)

    @cached_property
    def _files(self) -> OwnFiles:
        return OwnFiles(self._folder, self.own_files(), self.marks)

    @cached_property
    def _folder(self) -> str:
        if not self.in_project:
            return os.path.abspath(self.users_folder())
        root = layout.root_of(os.getcwd())
        if root is None:
            raise TreewardError("--project needs a git worktree, and this directory is not in one")
        return os.path.join(root, self.project_folder)

    def _where(self) -> str:
        return text.short_path(self.settings.path if self.settings_file else self._folder)


def _check(hooks: Hooks, before_tool: str, shell: str) -> None:
    """Play the host in a scratch home. In plan mode, the hooks must refuse a write and allow a read."""
    with tempfile.TemporaryDirectory(prefix="treeward-check-") as home:
        try:
            read = _send(hooks, home, before_tool, tool_name=shell, tool_input={"command": "ls"})
            write = _send(hooks, home, before_tool, tool_name=shell, tool_input={"command": "touch file"})
        finally:
            _send(hooks, home, "SessionEnd")
    if read:
        raise TreewardError(f"the hook refused a read, so it was not installed: {read}")
    if '"deny"' not in write or "plan mode" not in write:
        raise TreewardError(f"the hook did not refuse a write in plan mode, so it was not installed: {write}")


def _send(hooks: Hooks, home: str, name: str, **fields: Any) -> str:
    event = {"hook_event_name": name, "session_id": "self-check", "cwd": home, **fields}
    kept = {key: value for key, value in os.environ.items() if key == "PATH" or key.startswith("PYTHON")}
    # A package installed with `pip --user` is found through the real home directory.
    user_base = {"PYTHONUSERBASE": site.getuserbase()}
    try:
        result = subprocess.run(
            ["/bin/sh", "-c", hooks[name]["hooks"][0]["command"]],
            input=json.dumps(event).encode(),
            capture_output=True,
            cwd=home,
            env={**user_base, **kept, "HOME": home, "TREEWARD_GUARD_START": "plan"},
            timeout=HOST_TIMEOUT,
        )
    except subprocess.TimeoutExpired:
        raise TreewardError("the hook did not answer, so it was not installed") from None
    if result.returncode:
        raise TreewardError(f"the hook fails, so it was not installed: {os.fsdecode(result.stderr).strip()}")
    return os.fsdecode(result.stdout).strip()
