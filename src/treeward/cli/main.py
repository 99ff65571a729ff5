"""Picks the command, and turns failures into messages."""

import gc
import os
import sys

from treeward.cli.commands import COMMANDS, module_name
from treeward.errors import TreewardError


def main(argv: list[str] | None = None) -> int:
    if sys.platform == "win32":
        print("treeward does not run on native Windows. Install it inside WSL.", file=sys.stderr)
        return 1
    gc.set_threshold(100_000)  # a short command would spend milliseconds searching its own imports
    try:
        status = _dispatch(sys.argv[1:] if argv is None else argv)
        if sys.stdout:
            sys.stdout.flush()
        gc.freeze()  # and as many again as it exits
        return status
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python complains again as it exits
        return 141
    except (TreewardError, OSError) as error:
        from treeward import text
        from treeward.cli import output

        output.say(text.failure(error))
        return error.exit_code if isinstance(error, TreewardError) else 1


def _dispatch(argv: list[str]) -> int:
    if argv and argv[0] in COMMANDS:
        name = module_name(argv[0])
        __import__(name)
        shortcut = getattr(sys.modules[name], "shortcut", None)
        status: int | None = shortcut(argv[1:]) if shortcut else None
        if status is not None:
            return status
    from treeward.cli import parser

    return parser.run(argv)
