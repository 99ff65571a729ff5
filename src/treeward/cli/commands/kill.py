"""End your own processes that have this name or port, with what they started. Other people's are left."""

import argparse

from treeward import text
from treeward.agents.registry import HOSTS
from treeward.cli import output
from treeward.errors import TreewardError, WorkKept
from treeward.guard.shared import ending, owners
from treeward.process.entry import Process


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s NAME... | --port N"
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help="a program, or whole arguments of its command line"
    )
    parser.add_argument(
        "--port", type=_port, action="append", default=[], metavar="N", help="what listens on this TCP port"
    )
    parser.add_argument("--json", action="store_true", help="print an array with an object for each process")


def _port(word: str) -> int:
    if not (word.isascii() and word.isdigit() and 0 < int(word) < 65536):
        raise argparse.ArgumentTypeError(f"invalid port {word!r}: give a number from 1 to 65535")
    return int(word)


def run(arguments: argparse.Namespace) -> int:
    if not (arguments.names or arguments.port) or not all(name.strip() for name in arguments.names):
        raise TreewardError("give a name or --port, as in: treeward kill vite")
    if number := next(filter(str.isdecimal, arguments.names), ""):
        raise TreewardError(f"{number} is not a name. For a port: treeward kill --port {number}")
    started = owners.started_by_caller(
        [(each.session_variables, each.pid_variables) for each in HOSTS.values()]
    )
    ended, survivors, left = ending.end_own(arguments.names, arguments.port, started)
    if arguments.json:
        reasons = dict.fromkeys(ended, "") | dict.fromkeys(survivors, "cannot be ended") | left
        output.emit_json(
            [
                {"pid": each.pid, "name": each.name, "ended": not why, "reason": why}
                for each, why in reasons.items()
            ]
        )
    if ended:
        output.say(f"Ended {_names(ended)}.")
    for process, whose in list(left.items())[:10]:
        output.say(f"Left {_names([process])}, which {whose}.")
    if survivors:
        raise TreewardError(f"cannot end {_names(survivors)}")
    if not ended:
        raise (WorkKept if left else TreewardError)(
            "None of your own processes matches, so nothing was ended."
        )
    return 0


def _names(processes: list[Process]) -> str:
    return text.some([str(process) for process in processes], 10)
