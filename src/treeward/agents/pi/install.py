"""`treeward setup pi`."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

from treeward import files, text
from treeward.agents import installer
from treeward.agents.hooks.own_files import OwnFiles
from treeward.agents.installer import Status
from treeward.agents.pi import PROTOCOL, SHIM, settings
from treeward.errors import TreewardError

# -E and -P keep a project's PYTHON variables and modules from replacing ours.
COMMAND = [sys.executable, "-EP", "-m", "treeward.agents.pi"]
_NAME = "treeward-guard"
_PREDECESSOR = r"(^|[/: ])(pi|flurdy)-session-mode([/@#. ]|$)"
_REPOSITORY = r"(git|https?|ssh):.*/treeward(\.git)?([@#].*)?"


class Installer(installer.Installer):
    """Install the guard as a Pi extension, in $PI_CODING_AGENT_DIR or ~/.pi/agent."""

    def add(self) -> Iterator[str]:
        """Copy the shim to where Pi finds it, leaving Pi's own files alone."""
        _require_ours()
        if steps := _predecessors(os.getcwd()):
            raise TreewardError(
                "pi-session-mode is installed. Its commands and flags are the guard's too, and Pi will not "
                "start with both, so nothing was changed. Sessions that it saved will resume under treeward. "
                "Remove it, then run this again:" + "".join(f"\n  {step}" for step in steps)
            )
        _check_child()
        place = text.short_path(_folder())
        if _files().write():
            yield f"Installed the guard in {place}\nA Pi that is running takes it up on /reload."
        else:
            yield f"The guard in {place} is up to date."

    def remove(self) -> Iterator[str]:
        """Files that somebody else added stay."""
        _require_ours()
        folder = _folder()
        if files.names_in(folder):
            for name in reversed(_contents()):
                files.remove_file(os.path.join(folder, name))
            if files.is_directory(folder) and not os.listdir(folder):
                os.rmdir(folder)
            yield f"Removed the guard from {text.short_path(folder)}"
        else:
            yield f"There is no guard in {text.short_path(folder)}"
        for source in _packages():
            yield f"Pi still has the guard as a package. To remove it: {text.command('pi', 'remove', source)}"

    def status(self) -> Status:
        if settings.package_name(_folder()) != _NAME:
            return Status.CURRENT if _packages() else Status.MISSING
        return Status.OUTDATED if _files().differing() else Status.CURRENT


def _folder() -> str:
    return os.path.join(settings.agent_directory(), "extensions", "treeward")


def _packages() -> list[str]:
    """The sources by which the user has run `pi install` on treeward's repository."""
    directory, found = settings.agent_directory(), []
    for source in settings.sources(_settings_in(directory)):
        if settings.package_name(local := settings.local_path(source, directory)) == "treeward":
            found.append(local)
        elif re.fullmatch(_REPOSITORY, source.strip()):
            found.append(source)
    return found


def _settings_in(directory: str) -> dict[str, Any]:
    try:
        return settings.read_object(os.path.join(directory, "settings.json"))
    except TreewardError:
        return {}  # Pi loads nothing from such a file either


def _files() -> OwnFiles:
    return OwnFiles(_folder(), _contents(), marks=())  # the manifest marks the whole folder as ours


def _contents() -> dict[str, str]:
    """The files to write, in order: the manifest first, and last index.js, which activates the extension."""
    manifest = {"name": _NAME, "private": True, "type": "module", "treeward": {"command": COMMAND}}
    manifest["exports"] = {"./lease-observer": "./lease-observer.js"}
    names = sorted((name for name in os.listdir(SHIM) if name.endswith(".js")), key="index.js".__eq__)
    scripts = {name: (files.read_bytes(os.path.join(SHIM, name)) or b"").decode() for name in names}
    return {"package.json": json.dumps(manifest, indent=2) + "\n", **scripts}


def _require_ours() -> None:
    if files.names_in(_folder()) and settings.package_name(_folder()) != _NAME:
        raise TreewardError(f"{text.short_path(_folder())} was not made by treeward; move it away first")


def _check_child() -> None:
    """Start the child as the shim will, and see it refuse a write and pass a reader in plan mode."""
    pi = {"pid": os.getpid(), "agentDirectory": settings.agent_directory(), "command": [], "arguments": []}
    start = {"protocol": PROTOCOL, "pi": pi, "launch": "setup", "sessionId": "setup", "cwd": "/"}
    start |= {"entries": [], "flags": {"plan": True}, "reason": "startup", "off": False, "failure": ""}
    start |= {"transcript": "", "state": "idle"}
    call = {"name": "bash", "cwd": "/", "attended": False}
    checks = [{**call, "given": json.dumps({"command": line})} for line in ("ls", "rm a")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(COMMAND, cwd="/", **pipes) as child:  # type: ignore[call-overload]
        replies = [_request(child, "start", start), *(_request(child, "check", check) for check in checks)]
    if ["error" in reply for reply in replies] != [False, False, True]:
        said = next((reply["error"] for reply in replies if "error" in reply), "it let a write through")
        raise TreewardError(f"the guard does not work with {text.command(*COMMAND)}: {said}")


def _request(child: "subprocess.Popen[bytes]", method: str, arguments: object) -> dict[str, object]:
    assert child.stdin and child.stdout
    said = b""
    try:
        _send(child.stdin.fileno(), {"request": 0, "method": method, "arguments": arguments})
        for said in child.stdout:
            message: dict[str, object] = json.loads(said) if said.startswith(b"{") else {}
            if "reply" in message:
                return message
            if "ask" in message:
                _send(child.stdin.fileno(), {"answer": message["ask"], "value": False})
    except BrokenPipeError:
        said = child.stdout.read()
    return {"error": said.decode(errors="replace").strip() or "it exited"}


def _send(descriptor: int, message: object) -> None:
    os.write(descriptor, json.dumps(message).encode() + b"\n")


def _predecessors(project: str) -> list[str]:
    """How to remove each copy of pi-session-mode that Pi would load in `project`."""
    steps = []
    for directory, flags in ((settings.agent_directory(), []), (os.path.join(project, ".pi"), ["--local"])):
        path, listed = os.path.join(directory, "settings.json"), _settings_in(directory)
        for source in settings.sources(listed):
            local = settings.local_path(source, directory)
            if _is_predecessor(source, local):
                steps.append(text.command("pi", "remove", *flags, local if os.path.exists(local) else source))
        for source in settings.sources(listed, "extensions"):
            if source[:1] not in "!-" and _is_predecessor(source, settings.local_path(source, directory)):
                steps.append(f'delete {source!r} from "extensions" in {text.short_path(path)}')
        for name in sorted(files.names_in(f"{directory}/extensions")):
            if _is_predecessor(name, copy := f"{directory}/extensions/{name}"):
                steps.append(f"move {text.short_path(copy)} out of its folder")
    return steps


def _is_predecessor(source: str, path: str) -> bool:
    return bool(re.search(_PREDECESSOR, f"{source} {settings.package_name(path)}"))
