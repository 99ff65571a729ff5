"""The flags that the commands which take a slot share."""

import argparse
import os

from treeward import config, files
from treeward.cli import output, target
from treeward.cli.parser import seconds, switch
from treeward.errors import TreewardError
from treeward.pool import operations
from treeward.pool.operations import Holder, Origin, Request, SlotPool


def add_making_flags(parser: argparse.ArgumentParser) -> None:
    flag = parser.add_argument
    flag("--no-fetch", action="store_true", help="do not contact the remote")
    flag(
        "--base", default="", metavar="BRANCH", help="start from this branch (default: the remote's default)"
    )
    flag("--include-file", default="", metavar="FILE", help="seed from FILE in place of .worktreeinclude")
    flag(
        "--unique-leaf",
        nargs="?",
        const=True,
        type=switch,
        metavar="BOOL",
        help="name new checkouts REPO-N",
    )
    flag("--worktree-path", default="", metavar="TEMPLATE", help="where new checkouts go")
    flag("--apfs-sharing", choices=("off", "fresh", ""), help="accepted for treehouse's sake; has no effect")
    target.add_root(parser)


def add_flags(parser: argparse.ArgumentParser) -> None:
    add_holder(parser)
    flag = parser.add_argument
    flag("-b", "--branch", metavar="NAME", help="stand on this branch, making it if it does not exist")
    flag("--wait", type=seconds, default=0, metavar="SECONDS", help="queue this long if the pool is full")
    flag("--resume", action="store_true", help="if --lease-holder has a slot already, take it back untouched")
    flag("--fresh", action="store_true", help="drop the caches of earlier holders, such as node_modules")
    add_making_flags(parser)


def add_holder(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--lease-holder", default="", metavar="LABEL", help="a label to show in status")


def add_holder_pid(parser: argparse.ArgumentParser) -> None:
    help_text = "free the slot once this ancestor has exited, if its work is safe (in a shell: $$)"
    parser.add_argument("--lease-holder-pid", type=_pid, metavar="PID", help=help_text)


def _pid(word: str) -> int:
    if not word.removeprefix("-").isdecimal() or len(word) > 18:
        raise argparse.ArgumentTypeError(f"invalid argument {word!r}: a process id is a whole number")
    return int(word)


def holder(arguments: argparse.Namespace) -> str:
    label: str = arguments.lease_holder
    return label or config.variable("LEASE_HOLDER")


def making(arguments: argparse.Namespace) -> tuple[SlotPool, Request]:
    manifest = operations.read_manifest(arguments.include_file) if arguments.include_file else None
    pool = target.here(arguments)
    pool.config = pool.config._replace(
        unique_leaf=pool.config.unique_leaf if arguments.unique_leaf is None else arguments.unique_leaf,
        worktree_path=arguments.worktree_path or pool.config.worktree_path,
    )
    if (arguments.apfs_sharing or pool.config.apfs_sharing) != "off":
        output.say("APFS sharing has no effect: treeward always has git write tracked files.")
    if output.interactive() and operations.awaits_answer(pool):
        from treeward.cli.commands import trust

        trust.offer(pool)
    return pool, Request(origin=Origin(arguments.base), fetch=not arguments.no_fetch, manifest=manifest)


def request(arguments: argparse.Namespace) -> tuple[SlotPool, Request]:
    if arguments.branch == "":
        raise TreewardError("--branch needs a name")
    pool, made = making(arguments)
    return pool, made._replace(
        holder=Holder(holder(arguments)),
        origin=Origin(arguments.base, arguments.branch or ""),
        wait=arguments.wait,
        resume=arguments.resume,
        fresh=arguments.fresh,
    )


def login_shell() -> list[str]:
    shell = os.environ.get("SHELL") or "/bin/sh"
    return (
        [shell, "-i", "-l"]
        if os.path.basename(files.real_path(shell)) in ("bash", "zsh", "fish")
        else [shell]
    )
