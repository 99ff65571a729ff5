"""From what the user typed to a pool or a slot."""

import argparse
import os

from treeward import config, text
from treeward.cli import output
from treeward.errors import TreewardError
from treeward.pool import recover
from treeward.pool.pool import SlotPool, every_pool, pools_home
from treeward.pool.slot import Slot, slot_at

SLOT_HELP = "a slot's number or path (default: the slot you are in, else $TREEWARD_DIR)"


def add_root(parser: argparse.ArgumentParser) -> None:
    # With no default of its own, it leaves a --root given before the command in force.
    help_text = "keep pools under DIR/.treeward (default: your home)"
    parser.add_argument("--root", metavar="DIR", default=argparse.SUPPRESS, help=help_text)


def here(arguments: argparse.Namespace) -> SlotPool:
    return SlotPool.at(os.getcwd(), arguments.root, output.say)


def root_home(arguments: argparse.Namespace) -> str:
    """The directory of all pools: this repository's, or outside one the user's."""
    try:
        return here(arguments).home
    except (TreewardError, FileNotFoundError):
        return pools_home(arguments.root or config.load(None).root, None)


def everywhere(arguments: argparse.Namespace) -> list[SlotPool]:
    return every_pool(root_home(arguments), output.say)


def slot(arguments: argparse.Namespace, word: str | None) -> tuple[SlotPool, Slot]:
    if word is None:
        inherited = config.variable("DIR")
        found = slot_at(os.getcwd())
        if found is None and not inherited:
            raise TreewardError(f"{_unmanaged(os.getcwd())}; name a slot, or run this inside one")
        return _with_site(found) if found else _by_path(arguments, inherited)
    if word.isascii() and word.isdigit():
        if os.path.isdir(word) and (found := slot_at(word)) and found.directory == os.path.realpath(word):
            return _with_site(found)
        pool = here(arguments)
        recover.rebuild_lost_records(pool)
        return pool, pool.slot_named(word)
    if not word:
        raise TreewardError("the slot's name is empty")
    return _by_path(arguments, word)


def _by_path(arguments: argparse.Namespace, word: str) -> tuple[SlotPool, Slot]:
    parent, name = os.path.split(os.path.abspath(os.path.expanduser(word)))
    # A link in a checkout's place must name that slot, and not whichever one it leads to.
    if (
        (beside := slot_at(parent))
        and (own := beside.peek())
        and own.path == f"{os.path.realpath(parent)}/{name}"
    ):
        return _with_site(beside)
    path = os.path.realpath(os.path.expanduser(word))
    found = slot_at(path)
    record = found and found.peek()
    # A mistyped name, typed inside a slot, must not come to mean that slot.
    if found and (os.path.lexists(path) or (record and record.path == path)):
        return _with_site(found)
    try:  # a checkout outside its pool, whose directory or marker is gone
        pool = here(arguments)
    except (TreewardError, FileNotFoundError):
        raise TreewardError(_unmanaged(path)) from None
    for each, known in pool.slots():
        if known and known.path == path:
            return pool, each
    raise TreewardError(
        _unmanaged(path) if "/" in word else f"no worktree named {word!r}: {_unmanaged(path)}"
    )


def _with_site(found: Slot) -> tuple[SlotPool, Slot]:
    pool = SlotPool.of(found, output.say)
    if found.peek() is None:
        recover.rebuild_lost_records(pool)
    return pool, found


def _unmanaged(path: str) -> str:
    advice = ". If treehouse made it, run `treeward import` in its clone" if "/.treehouse/" in path else ""
    return f"worktree {text.short_path(path)} is not managed by treehouse or treeward{advice}"
