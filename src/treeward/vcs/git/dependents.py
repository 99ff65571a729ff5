"""Finding what the whole clone needs from one slot: the files there that its hooks or settings name.

`pre-commit install`, run from a slot's virtualenv, leaves every checkout's commits depending on that slot.
"""

import os
import re

from treeward import files, text
from treeward.vcs.git import queries
from treeward.vcs.git.command import Git

_MAX_HOOK = 1 << 20
# These name a checkout in order to describe it, and nothing breaks when it goes.
_HARMLESS = ("safe.directory", "maintenance.repo", "gui.recentrepo", "scalar.repo")


def find(store: str, checkout: str) -> dict[str, str]:
    """Each path in `checkout` that is named, with what names it. The path "" is the checkout itself."""
    home = files.real_path(os.path.expanduser("~"))
    spellings = [checkout, *(f"{each}{checkout[len(home) :]}" for each in ("~", "$HOME", "${HOME}"))]
    prefixes = "|".join(map(re.escape, spellings if files.within(checkout, home) else spellings[:1]))
    mention = re.compile(rf"(?:{prefixes})(?:/([^\s'\"`;:)|&]*)|(?![\w.-]))")
    found: dict[str, str] = {}
    directories = [f"{store}/hooks"]
    for key, value in queries.settings(Git(store, store), "--list", hooks=True):
        if key == "core.hookspath":
            directories.append(os.path.join(os.path.dirname(store), os.path.expanduser(value)))
        if key not in _HARMLESS:
            found |= dict.fromkeys(mention.findall(value), f"the setting {text.printable(key)}")
    for directory in directories:
        for hook in (f"{directory}/{name}" for name in files.names_in(directory)):
            content = f"{files.real_path(hook)}\n{_read(hook)}" if not hook.endswith(".sample") else ""
            found |= dict.fromkeys(mention.findall(content), f"the hook {text.short_path(hook)}")
    return {path.rstrip("/"): user for path, user in found.items()}


def _read(hook: str) -> str:
    if not (os.path.isfile(hook) and os.access(hook, os.R_OK)):
        return ""
    with open(hook, "rb") as file:
        return os.fsdecode(file.read(_MAX_HOOK))
