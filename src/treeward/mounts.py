"""Mount points. What lies behind one belongs to another place, so nothing is deleted or moved through it."""

import os
import re
import sys
from collections.abc import Sequence

from treeward import files, text
from treeward.errors import TreewardError


class Mounted(TreewardError):
    pass


def inside(directory: str) -> list[str]:
    """The mount points below `directory`, relative to it."""
    top = files.real_path(directory)
    return [inner[1:] for point in _points() if (inner := files.rest(point, top))]


def require_none(directory: str, paths: Sequence[str] = ("",)) -> None:
    """Raise if something is mounted inside `directory` at, above or below one of its `paths`."""
    if not paths:
        return
    for point in inside(directory):
        if any(files.within(f"/{point}", f"/{path}") or files.within(path, point) for path in paths):
            raise Mounted(f"{text.short_path(f'{directory}/{point}')} is a mount point; unmount it first")


def _points() -> list[str]:
    # Comparing devices would miss a bind mount from the same filesystem.
    if sys.platform == "linux":
        with open("/proc/self/mountinfo", "rb") as table:
            escaped = [line.split(b" ")[4] for line in table]
        return [os.fsdecode(re.sub(rb"\\([0-7]{3})", _unescape, point)) for point in escaped]
    else:  # noqa: RET505 - mypy skips other platforms' branches only in this form
        import psutil

        return [partition.mountpoint for partition in psutil.disk_partitions(all=True)]


def _unescape(match: re.Match[bytes]) -> bytes:
    return bytes([int(match[1], 8)])
