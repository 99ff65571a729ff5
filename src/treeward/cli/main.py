"""Picks the command, and turns failures into messages.

Each command is a module of this package with `configure(parser)` and `run(arguments) -> int`. One whose
start-up time matters may also have `shortcut(argv) -> int | None`, which is tried before argparse loads.
"""

import gc
import os
import sys

from treeward.errors import TreewardError

COMMANDS = {
    "run": "lease a worktree, run a command in it, and give it back",
    "get": "take a worktree from the pool (the default command)",
    "return": "give a worktree back",
    "status": "show the pool",
    "lease": "lease a slot as it stands",
    "enter": "open a shell in a slot",
    "warm": "make slots ahead of time",
    "prune": "remove or park idle slots whose work has landed",
    "destroy": "remove slots",
    "rescue": "list, restore or drop saved work",
    "reap": "run a command, then end every process that it left",
    "guard": "see or change what an agent may write",
    "readonly": "run a command with writes denied by the kernel",
    "handoff": "save a note for a later session",
    "hook": "answer an agent's hook (installed by setup)",
    "setup": "connect an agent, or add the treehouse command",
    "init": "write a treeward.toml",
    "trust": "allow this repository's hooks to run",
    "import": "adopt this clone's treehouse slots",
    "doctor": "check git, the config, the platform and every pool",
    "completion": "print a completion script",
    "update": "say how to update treeward",
}


def module_name(command: str) -> str:
    return f"treeward.cli.commands.{command}{'_' if command in ('return', 'import') else ''}"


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
