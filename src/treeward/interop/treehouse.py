"""The names and files by which treehouse and its clients know a pool."""

import sys

NAME = "treehouse"
RELEASE = "3.1.8"  # the one whose interface treeward has

STATE_FILE = "treehouse-state.json"

# Clients recognise a slot by this file. Its version makes real treehouse refuse the pool and not adopt it.
MARKER = b'{"version": 1000, "worktrees": [], "managed_by": "treeward"}\n'

RECOVERED_LABEL = "recovered: state file was corrupt or truncated; verify before reuse"
FENCE_LABEL = "adopted by treeward"


def is_command() -> bool:
    """Whether treeward was started under treehouse's name."""
    return sys.argv[0].rpartition("/")[2] == NAME
