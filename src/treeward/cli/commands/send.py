"""Send a message to a task's agent. It arrives once, and never answers a dialog.

If the agent is busy, the message is held until it can take it. A stopped task is resumed in the background.
"""

import argparse

from treeward.background import sending
from treeward.cli import output, starting, target


def configure(parser: argparse.ArgumentParser) -> None:
    flag = parser.add_argument
    flag("name", metavar="NAME", help="a task's name")
    flag("text", nargs="?", metavar="TEXT", help="the message; put -- before one that looks like a flag")
    flag("--prompt-file", metavar="FILE", help="read the message from FILE, or with - from stdin")
    parser.set_defaults(passes_on_flags=True)  # argparse leaves over a text that follows a flag
    flag("--json", action="store_true", help="print whether it has arrived or is held")
    target.add_root(parser)


def run(arguments: argparse.Namespace) -> int:
    texts = [*([] if arguments.text is None else [arguments.text]), *arguments.other_flags]
    if arguments.other_flags[:1] == ["--"]:
        texts.remove("--")
    elif unknown := [word for word in arguments.other_flags if word.startswith("-") and " " not in word]:
        arguments.parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    if len(texts) != (arguments.prompt_file is None):
        arguments.parser.error('give one message, in quotes, or --prompt-file: treeward send NAME "TEXT"')
    message = texts[0] if texts else starting.read_text(arguments.prompt_file)
    sent = sending.send(target.here(arguments), arguments.name, message)
    if arguments.json:
        output.emit_json(sent._asdict())
    else:
        output.say(str(sent))
    return 0
