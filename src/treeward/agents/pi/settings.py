"""Reading Pi's own files."""

import json
import os
from typing import Any

from treeward import files, text
from treeward.errors import TreewardError

MAX_SIZE = 1 << 20


def agent_directory() -> str:
    return os.path.abspath(os.path.expanduser(os.environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent"))


def read_object(path: str) -> dict[str, Any]:
    """The JSON object in a file, or an empty one if there is no file."""
    if not os.path.exists(path):
        return {}
    if not os.path.isfile(path) or os.path.getsize(path) > MAX_SIZE:
        raise TreewardError(f"{text.short_path(path)} must be a regular file of at most 1 MiB")
    try:
        value = json.loads(files.read_bytes(path) or b"{}")
    except (ValueError, RecursionError) as error:
        raise TreewardError(f"{text.short_path(path)} is not valid JSON: {error}") from None
    if not isinstance(value, dict):
        raise TreewardError(f"{text.short_path(path)} must hold a JSON object")
    return value


def sources(settings: dict[str, Any], key: str = "packages") -> list[str]:
    """The source of each entry under `key`, which is a string or an object with filters."""
    entries = settings.get(key)
    entries = entries if isinstance(entries, list) else []
    found = [entry.get("source") if isinstance(entry, dict) else entry for entry in entries]
    return [source for source in found if isinstance(source, str)]


def local_path(source: str, directory: str) -> str:
    """Where a source would be if it were a path in the settings file in `directory`."""
    return os.path.normpath(os.path.join(directory, os.path.expanduser(source.strip())))


def package_name(directory: str) -> str:
    """The name in the manifest of the package at `directory`, or "" if none can be read."""
    try:
        return str(read_object(os.path.join(directory, "package.json")).get("name", ""))
    except (TreewardError, OSError):
        return ""
