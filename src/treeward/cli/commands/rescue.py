"""List, show, restore or drop the work that was saved before a reset or a removal."""

import argparse
import re

from treeward import text
from treeward.cli import options, output, target
from treeward.cli.render import lease
from treeward.errors import TreewardError
from treeward.pool import operations
from treeward.pool.operations import Holder, Request, seconds_since
from treeward.pool.rescue.store import Entry, Manifest

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
# The command comes first, where the help's wrapping cannot split it.
_PAST = (
    "`git log --no-walk --oneline --glob=refs/treeward/past` lists the commits that outlived a slot "
    "without a rescue. They are kept for 90 days."
)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(action=_list, json=False, all=False)
    parser.epilog = _PAST
    target.add_root(parser)
    actions = parser.add_subparsers(title="actions", metavar="ACTION")
    each = {}
    for name, action, summary in (
        ("list", _list, "every rescue, oldest first (the default)"),
        ("show", _show, "what one rescue holds"),
        ("restore", _restore, "lease a slot, put HEAD, index and files back, and print its path"),
        ("drop", _drop, "delete rescues for good; a dry run without --yes"),
    ):
        each[name] = actions.add_parser(name, help=summary, description=summary)
        each[name].set_defaults(action=action)
        each[name].add_argument("--json", action="store_true", help="print JSON")
        target.add_root(each[name])
    for name in ("list", "drop"):
        each[name].add_argument("--all", action="store_true", help="also the output that was set aside")
    each["show"].add_argument("id", metavar="ID")
    each["restore"].add_argument("id", metavar="ID")
    options.add_holder(each["restore"])
    options.add_holder_pid(each["restore"])
    each["drop"].add_argument("ids", nargs="*", metavar="ID")
    each["drop"].add_argument("--older-than", type=_duration, metavar="AGE", help="such as 30d, 12h or 2w")
    each["drop"].add_argument("--yes", action="store_true", help="do it")


def _duration(word: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}[smhdw]", word):
        raise argparse.ArgumentTypeError(
            f"invalid age {word!r}: give a number and s, m, h, d or w, such as 30d"
        )
    return int(word[:-1]) * _UNITS[word[-1]]


def run(arguments: argparse.Namespace) -> int:
    arguments.action(arguments)
    return 0


def _facts(entry: Entry, manifest: Manifest) -> dict[str, object]:
    size, unreadable = entry.measure()
    return {
        "id": entry.id,
        "slot": manifest.slot,
        "holder": manifest.holder,
        "time": manifest.time,
        "size": size,
        "summary": entry.summary(manifest),
        "reason": manifest.reason,
        "repository": manifest.repo or manifest.store,
        "head": manifest.head,
        "branch": manifest.branch,
        "directory": entry.directory,
        "unreadable": unreadable,
        "set_aside": entry.is_set_aside,
    }


def _row(entry: Entry, manifest: Manifest) -> str:
    where = text.printable(f"{manifest.repository_name} slot {manifest.slot}")
    holder = f", held by {text.printable(manifest.holder)}" if manifest.holder else ""
    byte_count, unreadable = entry.measure()
    size, age = text.size(byte_count), text.age(seconds_since(manifest.time))
    closed = f"; not yours to read: {text.some(list(map(text.short_path, unreadable)))}" if unreadable else ""
    what = f"set aside: {text.some(manifest.paths)}" if entry.is_set_aside else entry.summary(manifest)
    return f"{entry.id}  {age:>3} ago  {size:>9}  {where}{holder}: {what}{closed}"


def _list(arguments: argparse.Namespace) -> None:
    found = operations.rescues(arguments.root, output.say, set_aside=arguments.all)
    if arguments.json:
        output.emit_json([_facts(*each) for each in found])
        return
    if found:
        output.report("\n".join(_row(*each) for each in found))
    else:
        output.say("No rescues.")
    output.say(_PAST)


def _show(arguments: argparse.Namespace) -> None:
    ((entry, manifest),) = operations.find_rescues([arguments.id], arguments.root, output.say)
    facts = _facts(entry, manifest)
    if arguments.json:
        output.emit_json({**facts, "commits": manifest.commits, "files": manifest.paths})
        return
    size, unreadable = entry.measure()
    facts |= {"size": text.size(size), "unreadable": ""}
    lines = [f"{key:<12}{text.printable(str(value))}" for key, value in facts.items() if value]
    lines += (f"{'commit':<12}{commit}" for commit in manifest.commits)
    lines += (f"{'file':<12}{text.printable(path)}" for path in manifest.paths)
    lines += (f"{'unreadable':<12}{text.printable(path)}" for path in unreadable)
    output.report("\n".join(lines))


def _restore(arguments: argparse.Namespace) -> None:
    pid = arguments.lease_holder_pid
    process = None if pid is None else operations.holder_process(pid)
    request = Request(Holder(options.holder(arguments), process, declared=True))
    (rescue,) = operations.find_rescues([arguments.id], arguments.root, output.say)
    lease.hand_over(operations.restore(rescue, request, arguments.root, output.say), arguments.json)


def _drop(arguments: argparse.Namespace) -> None:
    if bool(arguments.ids) == (arguments.older_than is not None):
        raise TreewardError("give either ids or --older-than")
    if arguments.ids:
        chosen = operations.find_rescues(arguments.ids, arguments.root, output.say)
    else:
        found = operations.rescues(arguments.root, output.say, set_aside=arguments.all)
        chosen = [each for each in found if seconds_since(each.manifest.time) >= arguments.older_than]
    facts = [_facts(*each) for each in chosen if arguments.json]
    rows = [_row(*each) for each in chosen if not arguments.json]
    left_behind = operations.drop(chosen) if arguments.yes else []
    for entry in left_behind:
        place, remove = text.short_path(entry.directory), text.command("sudo", "rm", "-rf", entry.directory)
        output.say(f"Some files are not yours to delete. They are left in {place}\nTo delete them: {remove}")
    count = text.count(len(chosen), "rescue")
    if arguments.json:
        output.emit_json([{**each, "done": arguments.yes} for each in facts])
    elif arguments.yes:
        output.report("\n".join([f"Dropped {count}.", *rows]))
    else:
        output.report("\n".join([f"Dry run: would drop {count}. Re-run with --yes to do it.", *rows]))
