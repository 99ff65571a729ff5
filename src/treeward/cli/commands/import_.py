"""Take over this clone's treehouse slots where they lie, with their leases. A dry run without --yes."""

import argparse

from treeward import text
from treeward.cli import output, target
from treeward.errors import TreewardError, WorkKept
from treeward.migrate.treehouse import adopt, clones
from treeward.migrate.treehouse.adopt import ADOPT, ADOPTED, SKIP, Finding
from treeward.pool.operations import SlotPool


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--yes", action="store_true", help="do it")
    parser.add_argument("--json", action="store_true", help="print an array with an object for each slot")
    parser.add_argument("--all", action="store_true", help="every clone that has slots in treehouse's root")
    target.add_root(parser)


def run(arguments: argparse.Namespace) -> int:
    findings, failures = (
        _import_all(arguments) if arguments.all else (_import(target.here(arguments), arguments), [])
    )
    if arguments.json:
        output.emit_json([_as_json(each, arguments.yes) for each in findings])
    else:
        output.report("\n".join(_report(findings, arguments)))
    if failures:
        raise TreewardError("\n".join(dict.fromkeys(failures)))
    if arguments.yes and (left := sum(each.action == SKIP for each in findings)):
        raise WorkKept(f"Left {text.count(left, 'slot')} to treehouse. Mend the cause, then import again.")
    return 0


def _import(pool: SlotPool, arguments: argparse.Namespace) -> list[Finding]:
    findings = (adopt.adopt if arguments.yes else adopt.plan)(pool)
    return [each._replace(repository=pool.repo or pool.store) for each in findings]


def _import_all(arguments: argparse.Namespace) -> tuple[list[Finding], list[str]]:
    """A clone that fails does not stop the others."""
    places, orphans, failures = clones.search(arguments.root, output.say)
    findings = []
    for place in places:
        try:
            findings += _import(SlotPool.at(place, arguments.root, output.say), arguments)
        except (TreewardError, OSError) as error:
            failures.append(f"Could not import {text.short_path(place)}: {text.failure(error)}")
    # Each slot is listed once, and an adoption says more than a skip.
    by_path = {
        each.path: each for each in sorted([*orphans, *findings], key=lambda each: each.action != SKIP)
    }
    return sorted(by_path.values(), key=lambda each: each.repository), failures


def _as_json(finding: Finding, acted: bool) -> dict[str, object]:
    lease = finding.record.lease if finding.record else None
    shown = lease if lease and not lease.subshell else None
    return {
        "name": finding.name,
        "path": finding.path,
        "repository": finding.repository,
        "action": finding.action,
        "done": acted and finding.action == ADOPT,
        "note": finding.note,
        "lease_id": finding.entry.get("lease_id") or "",
        "lease_holder": shown.holder if shown else "",
        "treehouse_name": finding.entry["name"],
        "treehouse_pool": finding.pool,
    }


def _report(findings: list[Finding], arguments: argparse.Namespace) -> list[str]:
    acted, scope = arguments.yes, "no clone has" if arguments.all else "this clone has no"
    chosen = [each for each in findings if each.action == ADOPT]
    earlier = sum(each.action == ADOPTED for each in findings)
    what = text.count(len(chosen), "treehouse slot")
    if chosen:
        lines = [f"Adopted {what}." if acted else f"Dry run: would adopt {what}.", *map(_row, chosen)]
    elif earlier:
        lines = [f"Nothing to import: {text.count(earlier, 'treehouse slot')} already adopted."]
    else:
        lines = ["Nothing to import." if findings else f"Nothing to import: {scope} treehouse slots."]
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
