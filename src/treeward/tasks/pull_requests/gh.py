"""Calling gh, which has the user's login. Each failure becomes one line."""

import json
import os
import shutil
import tempfile
import time
from typing import Any

from treeward import text
from treeward.errors import TreewardError
from treeward.vcs.runner import Call, TimedOut

_VARIABLES = {"GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1", "NO_COLOR": "1"}
_DROPPED = ("GH_FORCE_TTY", "CLICOLOR_FORCE", "GH_DEBUG", "DEBUG")  # each would change what it prints
_NO_LOGIN = 4  # its exit status
_LEAST_PAUSE = 60  # seconds, which GitHub asks for where it names no time


class Failed(TreewardError):
    pass


class RateLimited(Failed):
    def __init__(self, until: int) -> None:
        super().__init__(f"GitHub's rate limit is used up for another {text.age(until - time.time())}")
        self.until = until


def is_installed() -> bool:
    return bool(shutil.which("gh"))


def no_login(host: str) -> Failed:
    login = text.command("gh", "auth", "login", "--hostname", host)
    return Failed(f"gh is not logged in to {text.printable(host)}. To log in: {login}")


def knows(host: str, timeout: float) -> bool:
    """Whether the host is a GitHub. Asking any other would hand it GH_ENTERPRISE_TOKEN."""
    if host in ("github.com", os.environ.get("GH_HOST", "").lower()) or host.endswith(".ghe.com"):
        return True
    return is_installed() and _run(["config", "get", "user", f"--host={host}"], timeout)[0].status == 0


def graphql(host: str, query: str, variables: dict[str, Any], timeout: float) -> dict[str, Any]:
    """The answer's data. A request that was asked for by its number, and does not exist, is null there."""
    with tempfile.NamedTemporaryFile(prefix="treeward-") as file:
        file.write(json.dumps({"query": query, "variables": variables}).encode())
        file.flush()
        call, output = _run(
            ["api", "graphql", f"--hostname={host}", "--include", "--input", file.name], timeout
        )
    status, headers, body = _response(output)
    errors = [each for each in body.get("errors") or () if isinstance(each, dict) and not _is_absence(each)]
    if status == 200 and not errors and isinstance(data := body.get("data"), dict):
        return data
    if call.status == _NO_LOGIN or status == 401:
        raise no_login(host)
    is_refused = status in (403, 429) and "rate limit" in str(body.get("message")).lower()
    is_spent = status in (200, 403) and headers.get("x-ratelimit-remaining") == "0"
    if status == 429 or is_refused or is_spent or any(each.get("type") == "RATE_LIMITED" for each in errors):
        raise RateLimited(_end_of_limit(headers))
    said = str(errors[0].get("message", "")) if errors else call.errors.removeprefix("gh: ")
    raise Failed(text.printable(said.partition("\n")[0]) or f"{host} gave an answer that cannot be read")


def _run(arguments: list[str], timeout: float) -> tuple[Call, bytes]:
    environment = {name: value for name, value in os.environ.items() if name not in _DROPPED} | _VARIABLES
    call = Call(["gh", *arguments], ["gh"], environment, ok=range(-64, 256), timeout=timeout, tethered=True)
    try:
        return call, call.output()
    except TimedOut:
        raise Failed(f"gh gave no answer in {timeout:g} s (the limit is fetch_timeout)") from None


def _response(output: bytes) -> tuple[int, dict[str, str], dict[str, Any]]:
    head, _, content = output.partition(b"\r\n\r\n")
    first, *lines = head.decode(errors="replace").splitlines() or [""]
    code = "".join(first.split()[1:2])
    headers = {name.lower(): value for name, _, value in (line.partition(": ") for line in lines)}
    try:
        body = json.loads(content)
    except ValueError:
        body = None
    return int(code) if code.isdecimal() else 0, headers, body if isinstance(body, dict) else {}


def _is_absence(error: dict[str, Any]) -> bool:
    return error.get("type") == "NOT_FOUND" and len(error.get("path") or ()) > 1


def _end_of_limit(headers: dict[str, str]) -> int:
    now, after, reset = int(time.time()), headers.get("retry-after", ""), headers.get("x-ratelimit-reset", "")
    if after.isdecimal():
        return now + min(int(after), 3600)
    is_spent = headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal()
    return min(int(reset), now + 3600) if is_spent else now + _LEAST_PAUSE
