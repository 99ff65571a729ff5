"""Show a task's prompt, its state and ports, and its agent's question, last answer or error."""

import argparse

from treeward import text
from treeward.background import viewing
from treeward.background.viewing import Shown
from treeward.cli import output, target

_PENDING = {"held": "held", "lost": "not sent", "unsure": "unsure"}
_INDENT = 10


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME", help=target.TASK_HELP)
    parser.add_argument("--screen", action="store_true", help="show its terminal, also after its end")
    parser.add_argument("--json", action="store_true", help="print it as JSON")
    target.add_root(parser)


def run(arguments: argparse.Namespace) -> int:
    pool = target.here(arguments)
    screen = viewing.screen(pool, arguments.name) if arguments.screen else None
    shown = viewing.show(pool, arguments.name)
    if arguments.json:
        fields = {**shown._asdict(), "pending": [each._asdict() for each in shown.pending]}
        output.emit_json(fields if screen is None else {**fields, "screen": screen})
    else:
        output.report(_described(shown) if screen is None else screen)
    return 0


def _described(shown: Shown) -> str:
    state = [shown.state, shown.outcome, f"exit status {shown.exit_status}" if shown.exit_status else ""]
    rows = [
        ("task", shown.name),
        ("state", ", ".join(filter(None, state))),
        ("agent", shown.agent),
        ("worktree", text.short_path(shown.path) if shown.path else ""),
        ("ports", f"{shown.ports[0]}-{shown.ports[-1]}" if shown.ports else ""),
        ("prompt", shown.prompt),
        *(
            (_PENDING[each.state], f"{each.text}\n({each.reason})".removesuffix("\n()"))
            for each in shown.pending
        ),
    ]
    lines = [
        f"{label:<{_INDENT}}{value}".replace("\n", "\n" + " " * _INDENT) for label, value in rows if value
    ]
    if shown.message:
        lines += ["", shown.message.strip("\n")]
    if shown.state == "waiting" and shown.background:
        lines += ["", f"To answer: {text.command('treeward', 'attach', shown.name)}"]
    return "\n".join(lines)
