"""treeward does not replace itself. This says how to update it."""

import argparse

from treeward.errors import TreewardError


def configure(parser: argparse.ArgumentParser) -> None:
    pass


def run(arguments: argparse.Namespace) -> int:
    raise TreewardError(
        "treeward does not update itself. Use what installed it:\n"
        "  uv tool upgrade --reinstall treeward\n"
        "  pipx reinstall treeward"
    )
