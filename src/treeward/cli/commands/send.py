"""Send a message to a task's agent. It arrives once, and never answers a dialog.

If the agent is busy, the message is held until it can take it. A stopped task is resumed in the background.
"""

import argparse

from treeward.background import sending
from treeward.cli import output, starting, target
from treeward.errors import TreewardError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] NAME TEXT\n       %(prog)s [options] NAME --prompt-file FILE"
    parser.add_argument("name", metavar="NAME", help="a task's name")
    parser.add_argument(
        "text", nargs="?", metavar="TEXT", help="the message; put -- before one that starts with -"
    )
    parser.add_argument(
        "--prompt-file", metavar="FILE", help="read the message from FILE, or with - from stdin"
    )
    parser.add_argument("--json", action="store_true", help="print whether it has arrived or is held")
    target.add_root(parser)


def run(arguments: argparse.Namespace) -> int:
    if (arguments.text is None) == (arguments.prompt_file is None):
        raise TreewardError('give the message, or --prompt-file: treeward send NAME "TEXT"')
    message = arguments.text if arguments.prompt_file is None else starting.read_text(arguments.prompt_file)
    sent = sending.send(target.here(arguments), arguments.name, message)
    output.emit_json(sent._asdict()) if arguments.json else output.say(str(sent))
    return 0
