"""Which bookmarks a jj command means."""

from fnmatch import fnmatchcase

from treeward.vcs.sharing.operations import Workspace


def at(workspace: str, revisions: list[str]) -> list[str]:
    """The local bookmarks on these revisions. Empty if jj would reject them."""
    chosen = (f"--revisions={each}" for each in revisions)
    return [
        name for (name,) in Workspace(workspace).ask("bookmark", "list", *chosen, fields=("self.name()",))
    ]


def matches(pattern: str, name: str) -> bool:
    """By one of jj's string patterns. A regular expression is taken to match every name."""
    kind, colon, rest = pattern.partition(":")
    kind, wanted = (kind, rest.strip("\"'")) if colon else ("glob", pattern.strip("\"'"))
    if kind.endswith("-i"):
        kind, wanted, name = kind[:-2], wanted.lower(), name.lower()
    known = {"exact": name == wanted, "substring": wanted in name, "glob": fnmatchcase(name, wanted)}
    return known.get(kind, True)
