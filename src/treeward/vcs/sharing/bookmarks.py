"""Which bookmarks a jj command means."""

from fnmatch import fnmatchcase

from treeward.vcs import markers
from treeward.vcs.jj.command import row, rows
from treeward.vcs.jj.store import Store
from treeward.vcs.sharing import TIMEOUT


def at(workspace: str, revisions: list[str]) -> list[str]:
    """The local bookmarks on these revisions. Empty if jj would reject them."""
    store = Store(markers.read_path(f"{workspace}/.jj/repo") or f"{workspace}/.jj/repo")
    chosen = (f"--revisions={each}" for each in revisions)
    listing = ("bookmark", "list", *chosen, "-T", row("self.name()"))
    return [name for (name,) in rows(store.jj(workspace).run(*listing, ok=(0, 1), timeout=TIMEOUT))]


def matches(pattern: str, name: str) -> bool:
    """By one of jj's string patterns. A regular expression is taken to match every name."""
    kind, colon, rest = pattern.partition(":")
    kind, wanted = (kind, rest.strip("\"'")) if colon else ("glob", pattern.strip("\"'"))
    if kind.endswith("-i"):
        kind, wanted, name = kind[:-2], wanted.lower(), name.lower()
    known = {"exact": name == wanted, "substring": wanted in name, "glob": fnmatchcase(name, wanted)}
    return known.get(kind, True)
