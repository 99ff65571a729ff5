"""Take over this clone's treehouse slots where they lie, with their leases. A dry run without --yes."""

import argparse

from treeward import text
from treeward.cli import output, target
from treeward.errors import WorkKept
from treeward.migrate.treehouse import adopt
from treeward.migrate.treehouse.adopt import ADOPT, ADOPTED, SKIP, Finding


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--yes", action="store_true", help="do it")
    parser.add_argument("--json", action="store_true", help="print an array with an object for each slot")
    target.add_root(parser)


def run(arguments: argparse.Namespace) -> int:
    pool = target.here(arguments)
    findings = (adopt.adopt if arguments.yes else adopt.plan)(pool)
    if arguments.json:
        output.emit_json([_as_json(each, arguments.yes) for each in findings])
    else:
        output.report("\n".join(_report(findings, arguments.yes)))
    if arguments.yes and (left := sum(each.action == SKIP for each in findings)):
        raise WorkKept(f"Left {text.count(left, 'slot')} to treehouse. Mend the cause, then import again.")
    return 0


def _as_json(finding: Finding, acted: bool) -> dict[str, object]:
    lease = finding.record.lease if finding.record else None
    shown = lease if lease and not lease.subshell else None
    return {
        "name": finding.name,
        "path": finding.path,
        "action": finding.action,
        "done": acted and finding.action == ADOPT,
        "note": finding.note,
        "lease_id": finding.entry.get("lease_id") or "",
        "lease_holder": shown.holder if shown else "",
        "treehouse_name": finding.entry["name"],
        "treehouse_pool": finding.pool,
    }


def _report(findings: list[Finding], acted: bool) -> list[str]:
    chosen = [each for each in findings if each.action == ADOPT]
    earlier = sum(each.action == ADOPTED for each in findings)
    what = text.count(len(chosen), "treehouse slot")
    if chosen:
        lines = [f"Adopted {what}." if acted else f"Dry run: would adopt {what}.", *map(_row, chosen)]
    elif earlier:
        lines = [f"Nothing to import: {text.count(earlier, 'treehouse slot')} already adopted."]
    else:
        lines = [
            "Nothing to import." if findings else "Nothing to import: this clone has no treehouse slots."
        ]
    lines += (
        f"Skipped {text.short_path(each.path)}: {each.note}"
        for each in findings
        if each.action not in (ADOPT, ADOPTED)
    )
    return [*lines, "Re-run with --yes to do it."] if chosen and not acted else lines


def _row(finding: Finding) -> str:
    old = text.printable(finding.entry["name"])
    notes = "; ".join(filter(None, ("" if old == finding.name else f"treehouse's slot {old}", finding.note)))
    return f"  {finding.name:<4}{text.short_path(finding.path)}{f'  ({notes})' if notes else ''}"
