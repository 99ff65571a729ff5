"""What `run` and `resume` share: the flags for a prompt and for the background, and what they print."""

import argparse
import sys
from typing import TYPE_CHECKING

from treeward import files, text
from treeward.cli import output
from treeward.errors import TreewardError

if TYPE_CHECKING:
    from treeward.background.starting import Launched, Limits


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-d", "--detach", action="store_true", help="run it in the background, and return")
    either = parser.add_mutually_exclusive_group().add_argument
    either("-p", "--prompt", metavar="TEXT", help="the agent's prompt")
    either("--prompt-file", metavar="FILE", help="read the prompt from FILE, or with - from stdin")


def prompt(arguments: argparse.Namespace) -> str | None:
    given: str | None = arguments.prompt
    return given if arguments.prompt_file is None else read_text(arguments.prompt_file)


def read_text(path: str) -> str:
    content = sys.stdin.buffer.read() if path == "-" else files.read_bytes(path)
    if content is None:
        raise TreewardError(f"there is no file {text.printable(path)}")
    try:
        return content.decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:
        raise TreewardError(f"{text.printable(path)} is not UTF-8 text") from None


def limits(arguments: argparse.Namespace) -> "Limits":
    from treeward.background.starting import Limits

    if flag := "--discard" if arguments.discard else "--report" if arguments.report else "":
        raise TreewardError(f"{flag} is for a command in the foreground, so it takes no -d")
    return Limits(arguments.timeout, arguments.grace, arguments.fail_on_leak)


def report(launched: "list[Launched]") -> int:
    """Wait until each has started, and say how it stands. Returns the exit status."""
    from treeward.background import starting
    from treeward.pool.activity import STOPPED, WAITING
    from treeward.pool.runs import QUEUED

    status = 0
    for each in launched:
        name = text.printable(each.task.name)
        attach, wait, show = (
            text.command("treeward", verb, each.task.name) for verb in ("attach", "wait", "show")
        )
        try:
            started = starting.settle(each)
        except starting.Failed as error:
            output.say(f"{error}\nTo see its screen: {show} --screen")
            status = error.exit_code
            continue
        if started.state == WAITING:
            output.say(f"{name} is waiting for an answer:\n{started.message}\nTo give it: {attach}")
        elif started.state == QUEUED:
            output.say(f"{name} is queued, and starts when another task's turn ends. Next: {wait}")
        elif started.state == STOPPED:
            output.say(f"{name} has ended already. Next: {show}")
        elif started.unconfirmed:
            output.say(f"{name} is running, and its agent has not taken the prompt yet. To look: {attach}")
        else:
            output.say(f"{name} is running in the background. Next: {attach}, {wait}")
    return status
