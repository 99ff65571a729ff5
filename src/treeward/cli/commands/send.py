"""Send a message to a task's agent. It arrives once, and never answers a dialog.

If the agent is busy, the message is held until it can take it. A stopped task is resumed in the background.
"""

import argparse

from treeward.background import sending
from treeward.cli import output, starting, target


def configure(parser: argparse.ArgumentParser) -> None:
    flag = parser.add_argument
    flag("name", metavar="NAME", help="a task's name")
    flag(
        "text", metavar="TEXT", help="the message, or - to read it from stdin; put -- before one like a flag"
    )
    flag("--json", action="store_true", help="print whether it has arrived or is held")
    target.add_root(parser)


def run(arguments: argparse.Namespace) -> int:
    message = starting.read_text("-") if arguments.text == "-" else arguments.text
    sent = sending.send(target.here(arguments), arguments.name, message)
    if arguments.json:
        output.emit_json(sent._asdict())
    else:
        output.say(str(sent))
    return 0
