"""The reaper's flags, which `reap` and `run` share."""

import argparse
import os

from treeward import files
from treeward.cli.parser import seconds
from treeward.cli.render.reap_report import is_stream
from treeward.process import terminate


def add(parser: argparse.ArgumentParser) -> None:
    flag = parser.add_argument
    flag("--timeout", type=_timeout, metavar="S", help="end the run after S seconds, with status 124")
    flag(
        "--grace",
        type=seconds,
        default=terminate.GRACE,
        metavar="S",
        help="seconds between TERM and KILL (default: %(default)g)",
    )
    flag("--fail-on-leak", action="store_true", help="exit 1 if a passing command left a process running")
    flag(
        "--spare",
        type=_name,
        action="append",
        default=[],
        metavar="NAME",
        help="leave programs of this name running, with their descendants (repeatable)",
    )
    flag("--report", type=_report_path, metavar="FILE", help="write the ending and the leaks to FILE as JSON")


def _timeout(value: str) -> float:
    if limit := seconds(value):
        return limit
    raise argparse.ArgumentTypeError("must be more than 0; leave it out for no limit")


def _name(value: str) -> str:
    if not value or "/" in value:
        raise argparse.ArgumentTypeError(f"expected a program's name with no directory, not {value!r}")
    return value


def _report_path(value: str) -> str:
    path = os.path.abspath(value)
    if os.path.isdir(path) or value.endswith("/"):
        raise argparse.ArgumentTypeError(f"expected a file, but {value!r} names a directory")
    folder = os.path.dirname(files.real_path(path))
    if not is_stream(path) and not os.path.isdir(folder):
        raise argparse.ArgumentTypeError(f"there is no directory {folder}")
    if not os.access(path if is_stream(path) else folder, os.W_OK):
        raise argparse.ArgumentTypeError(f"cannot write {value}")
    return path
