"""The `treehouse` command: a link to `treeward`, in the same directory."""

import os
import shutil
import sys

from treeward import files, text
from treeward.errors import TreewardError
from treeward.interop.treehouse import NAME


def installed_command() -> str:
    """treeward as the user runs it. uv and pipx put a link on PATH, so links are not resolved."""
    if os.path.basename(sys.argv[0]) in ("treeward", NAME):
        command = os.path.join(os.path.dirname(os.path.abspath(sys.argv[0])), "treeward")
        if os.path.exists(command):
            return command
    if found := shutil.which("treeward"):
        return os.path.abspath(found)
    raise TreewardError("there is no treeward command on PATH to put a treehouse command beside")


def destination() -> str:
    return os.path.join(os.path.dirname(installed_command()), NAME)


def is_ours(path: str) -> bool:
    return os.path.islink(path) and files.real_path(path) == files.real_path(installed_command())


def install() -> bool:
    """False if it was there already."""
    link = destination()
    try:
        os.symlink("treeward", link)  # relative, so that it outlives a reinstall
    except FileExistsError:
        if is_ours(link):
            return False
        raise TreewardError(
            f"{text.short_path(link)} is not treeward's, so it was left as it is. "
            f"Move it aside, then run this again:\n  {text.command('mv', '-i', link, f'{link}.old')}"
        ) from None
    return True


def remove() -> bool:
    """False if there was none of ours."""
    link = destination()
    if not is_ours(link):
        return False
    os.unlink(link)
    return True


def path_problem() -> str:
    """Why typing `treehouse` would not run treeward, or ""."""
    found, directory = shutil.which(NAME), text.short_path(os.path.dirname(destination()))
    if found is None:
        return f"{directory} is not on PATH, so add it there"
    if not is_ours(found):
        return (
            f"another treehouse comes first on PATH: {text.short_path(found)}. "
            f"Remove it, or put {directory} before it"
        )
    return ""
