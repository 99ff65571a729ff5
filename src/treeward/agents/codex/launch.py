"""Tells the user what Codex's sandbox needs before it can commit in a slot."""

from treeward import files, text
from treeward.agents import codex
from treeward.vcs import git

# With one of these the user has seen to it, or has made the sandbox read-only.
_SETTLED = ("--add-dir", "read-only")


def prepare(checkout: str, main: str, command: list[str]) -> str:
    if not codex.is_sandboxed(command) or any(
        word.startswith(_SETTLED) or word.endswith(_SETTLED) for word in command
    ):
        return ""
    if not files.read_bytes(f"{checkout}/.git"):
        return ""  # a Jujutsu workspace
    places = git.run(
        checkout, "rev-parse", "--path-format=absolute", "--git-common-dir", "--absolute-git-dir"
    )
    flags = text.command(*(word for place in places.split("\n") for word in ("--add-dir", place)))
    return f"Codex's sandbox cannot commit here without your approval. To let it, give codex: {flags}"
