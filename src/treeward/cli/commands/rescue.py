"""List, show, restore or drop the work that was saved before a reset or a removal. Nothing expires."""

import argparse
import os
import re
from contextlib import suppress

from treeward import text
from treeward.cli import options, output, target
from treeward.errors import TreewardError
from treeward.pool import holders, recover
from treeward.pool.acquire.request import Request
from treeward.pool.pool import SlotPool, pools_home, repository_name
from treeward.pool.record import seconds_since
from treeward.pool.rescue import store
from treeward.pool.rescue.restore import restore
from treeward.pool.rescue.store import Entry, Manifest
from treeward.vcs import trees
from treeward.vcs.protocol import NoRepository

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
# The command comes first, where the help's wrapping cannot split it.
_PAST = (
    "`git log --no-walk --oneline --glob=refs/treeward/past` lists the commits that outlived a slot "
    "without a rescue. They are kept for 90 days."
)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(action=_list, json=False)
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
    arguments.action(
        arguments, [f"{home}/rescue" for home in (target.root_home(arguments), pools_home("", None))]
    )
    return 0


def _readable(stores: list[str]) -> list[tuple[Entry, Manifest]]:
    found = []
    for entry in store.entries(stores):
        try:
            found.append((entry, entry.read()))
        except TreewardError as error:
            output.say(f"{error}\nIts files are in {text.short_path(entry.directory)}")
    return found


def _facts(entry: Entry, manifest: Manifest) -> dict[str, object]:
    size, unreadable = trees.measure(entry.directory)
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
    }


def _row(entry: Entry, manifest: Manifest) -> str:
    where = text.printable(f"{repository_name(manifest.store)} slot {manifest.slot}")
    holder = f", held by {text.printable(manifest.holder)}" if manifest.holder else ""
    byte_count, unreadable = trees.measure(entry.directory)
    size, age = text.size(byte_count), text.age(seconds_since(manifest.time))
    closed = f"; not yours to read: {text.some(list(map(text.short_path, unreadable)))}" if unreadable else ""
    return f"{entry.id}  {age:>3} ago  {size:>9}  {where}{holder}: {entry.summary(manifest)}{closed}"


def _list(arguments: argparse.Namespace, stores: list[str]) -> None:
    with suppress(NoRepository):
        recover.sweep(target.here(arguments))
    found = _readable(stores)
    if arguments.json:
        output.emit_json([_facts(*each) for each in found])
        return
    if found:
        output.report("\n".join(_row(*each) for each in found))
    else:
        output.say("No rescues.")
    output.say(_PAST)


def _show(arguments: argparse.Namespace, stores: list[str]) -> None:
    entry = store.find(stores, arguments.id)
    manifest = entry.read()
    facts = _facts(entry, manifest)
    if arguments.json:
        output.emit_json({**facts, "commits": manifest.commits, "files": manifest.paths})
        return
    size, unreadable = trees.measure(entry.directory)
    facts |= {"size": text.size(size), "unreadable": ""}
    lines = [f"{key:<12}{text.printable(str(value))}" for key, value in facts.items() if value]
    lines += (f"{'commit':<12}{commit}" for commit in manifest.commits)
    lines += (f"{'file':<12}{text.printable(path)}" for path in manifest.paths)
    lines += (f"{'unreadable':<12}{text.printable(path)}" for path in unreadable)
    output.report("\n".join(lines))


def _restore(arguments: argparse.Namespace, stores: list[str]) -> None:
    pid = arguments.lease_holder_pid
    request = Request(
        options.holder(arguments), None if pid is None else holders.ancestor(pid), declared=True
    )
    entry = store.find(stores, arguments.id)
    manifest = entry.read()
    # If its repository is gone, a new clone can take the commits from the entry's bundle.
    places = (manifest.repo, manifest.store) if os.path.isdir(manifest.store) else ()
    place = next(filter(os.path.isdir, places), "") or os.getcwd()
    pool = SlotPool.at(place, arguments.root, output.say, manifest.flavor if manifest.state else "")
    options.hand_over(restore(pool, entry, request), arguments.json)


def _drop(arguments: argparse.Namespace, stores: list[str]) -> None:
    if bool(arguments.ids) == (arguments.older_than is not None):
        raise TreewardError("give either ids or --older-than")
    if arguments.ids:
        chosen = [(entry := store.find(stores, name), entry.read()) for name in dict.fromkeys(arguments.ids)]
    else:
        chosen = [each for each in _readable(stores) if seconds_since(each[1].time) >= arguments.older_than]
    facts = [_facts(*each) for each in chosen if arguments.json]
    rows = [_row(*each) for each in chosen if not arguments.json]
    for entry in store.drop_all(chosen) if arguments.yes else ():
        place, remove = text.short_path(entry.directory), text.command("sudo", "rm", "-rf", entry.directory)
        output.say(f"Some files are not yours to delete. They are left in {place}\nTo delete them: {remove}")
    count = text.count(len(chosen), "rescue")
    if arguments.json:
        output.emit_json([{**each, "done": arguments.yes} for each in facts])
    elif arguments.yes:
        output.report("\n".join([f"Dropped {count}.", *rows]))
    else:
        output.report("\n".join([f"Dry run: would drop {count}. Re-run with --yes to do it.", *rows]))
