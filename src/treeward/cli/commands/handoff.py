"""Save a note for a later session in ~/.claude/handoffs. This works in every state of the guard."""

import argparse
import os
import sys

from treeward import text
from treeward.cli import consent, output
from treeward.errors import WorkKept
from treeward.guard import handoff
from treeward.guard.write_locks import Writer


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)
    summary = "save the note on stdin, and print a receipt as JSON"
    flag = actions.add_parser("save", help=summary, description=summary).add_argument
    flag("--slug", required=True, help="the note's name: lower-case words joined by hyphens")
    flag("--date", default="", metavar="YYYY-MM-DD", help="the note's date (default: today)")
    flag("--overwrite", action="store_true", help="replace a note of that name; asks on the terminal")
    flag("--json", action="store_true", help="accepted for symmetry: the receipt is always JSON")


def run(arguments: argparse.Namespace) -> int:
    content = sys.stdin.buffer.read(handoff.MAX_CONTENT + 1) if sys.stdin else b""
    note = handoff.prepare(arguments.slug, content, arguments.date)
    replaced = handoff.existing_sha256(note) if arguments.overwrite else ""
    if replaced:
        consent.take_terminal()
        consent.confirm(
            "overwrite a handoff",
            f"{text.printable(note.path)}\n  now  {replaced}\n"
            f"  new  {note.sha256} ({text.size(len(content))})\nOverwrite it?",
        )
    receipt = handoff.save(note, Writer("treeward handoff", "", os.getpid()), replaced)
    output.emit_json(receipt)
    if receipt["status"] == "collision":
        raise WorkKept(
            f"{text.short_path(note.path)} exists and was kept. "
            f"Use --slug {receipt['suggestedSlug']}, or --overwrite."
        )
    return 0
