"""`list` on a terminal."""

from collections import Counter
from collections.abc import Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from treeward import text
from treeward.agents import registry
from treeward.cli.render import columns, task_rows
from treeward.cli.render.columns import Columns, Row
from treeward.cli.render.task_rows import Listing
from treeward.tasks.listing import TaskStatus
from treeward.tasks.states import LOOKS, Look

_WORK = {"none": "dim", "uncommitted": "", "committed": "green", "pushed": "cyan"}
COLUMNS = Columns(
    headings=("TASK", "STATE", "AGENT", "WORK", "COMMITS", "LINES", "AGE", "PR"),
    elastic=("TASK",),
    least=4,
    give_way=("AGENT", "COMMITS", "AGE", "LINES", "WORK", "PR"),
)
_LOOKS = {**LOOKS, task_rows.FAILED: Look("✗", "x", "bold red"), task_rows.LANDED: Look("✓", "+", "magenta")}
_CHECKS = {
    "passed": Look("✓", "+", "green"),
    "failed": Look("✗", "x", "bold red"),
    "pending": Look("…", "~", "dim"),
}
_REQUEST_WORDS = {
    "draft": ("draft", "dim"),
    "merged": ("merged", "magenta"),
    "closed": ("closed", "dim"),
    "approved": ("approved", "green"),
    "changes_requested": ("changes", "bold yellow"),
}
_INDENT = 4
_NOTES = 3  # below one task


def show(listings: Sequence[Listing]) -> None:
    console = Console(highlight=False)
    for line in lines(console, listings):
        console.print(line, soft_wrap=True)


def lines(console: Console, listings: Sequence[Listing]) -> list[Text]:
    """None is wider than the screen."""
    plain = console.options.ascii_only
    tables = [[cells(task, plain) for task in each.tasks] for each in listings]
    widths = COLUMNS.fit([row for rows in tables for row in rows], console.width)
    shown: list[Text] = []
    for listing, rows in zip(listings, tables, strict=True):
        shown += [Text()] if shown else []
        shown.append(title(listing, console.width, plain))
        if listing.error:
            shown += _wrapped(console, listing.error, "red")
        if rows:
            shown += [Text(), columns.line(COLUMNS.heading_row(), widths, plain)]
        for task, row in zip(listing.tasks, rows, strict=True):
            shown.append(columns.line(row, widths, plain))
            for note, style in notes(task, _NOTES):
                shown += _wrapped(console, note, style, _INDENT)
    for line in shown:
        line.truncate(console.width, overflow="crop" if plain else "ellipsis")
    return shown


def _wrapped(console: Console, message: str, style: str, indent: int = 0) -> list[Text]:
    whole = Text("\n".join(map(text.printable, message.split("\n"))))
    parts = whole.wrap(console, max(console.width - indent - 2, 8))
    return [
        Text(" " * (indent + (2 if number and indent else 0)) + part.plain.rstrip(), style)
        for number, part in enumerate(parts)
    ]


def title(listing: Listing, width: int, plain: bool) -> Text:
    states, bases = Counter(task.state for task in listing.tasks), {task.base for task in listing.tasks}
    summary = Text(f"  {text.count(len(listing.tasks), 'task')}" if listing.tasks else "")
    if len(bases) == 1 and (base := bases.pop()) and width - cell_len(base) >= 50:
        summary.append(f" on {text.printable(base)}")
    if states["waiting"]:
        summary.append(", ").append(f"{states['waiting']} waiting for you", LOOKS["waiting"].style)
    if count := sum(task.state != "waiting" and task.needs_you for task in listing.tasks):
        summary.append(", ").append(f"{count} {'needs' if count == 1 else 'need'} you", "bold red")
    requests = [task.pr for task in listing.tasks if task.pr]
    if requests and width - summary.cell_len >= 36:
        summary.append(f", PRs {task_rows.seen_ago(min(requests, key=lambda each: each.seen_at))}", "dim")
    place = columns.shortened(text.short_path(listing.repository), max(width - summary.cell_len, 12), plain)
    return Text.assemble((place, "bold"), summary)


def cells(task: TaskStatus, plain: bool) -> Row:
    state = task_rows.state(task)
    mark, plain_mark, style = _LOOKS[state]
    host = registry.HOSTS.get(task.agent)
    up, down = "^v" if plain else "↑↓"
    work = Text("unknown", "red") if task.error else Text(task.work, _WORK[task.work])
    return {
        "TASK": Text(text.printable(task.name), "dim" if task.state == "parked" else "bold"),
        "STATE": Text(f"{plain_mark if plain else mark} {state}", style).append(
            " unread" * task.unread, "bold"
        ),
        "AGENT": Text(host.program if host else text.printable(task.agent)),
        "WORK": work,
        "COMMITS": _counts((up, task.ahead, ""), (down, task.behind, "dim")),
        "LINES": _counts(("+", task.added, "green"), ("-", task.removed, "red")),
        "AGE": Text(task_rows.age(task), "dim"),
        "PR": _request(task, plain),
    }


def _request(task: TaskStatus, plain: bool) -> Text:
    """The checks are a mark, so that the column fits beside the others."""
    if not task.pr:
        return Text()
    cell = Text(f"#{task.pr.number}")
    if task.pr.is_open and (look := _CHECKS.get(task.pr.checks)):
        cell.append(f" {look.ascii_mark if plain else look.mark}", look.style)
    for word in (task.pr.state, task.pr.review if task.pr.is_open else ""):
        if word in _REQUEST_WORDS:
            cell.append(" ").append(*_REQUEST_WORDS[word])
    return cell


def _counts(*counts: tuple[str, int, str]) -> Text:
    return Text(" ").join(Text(sign + _brief(number), style) for sign, number, style in counts if number)


def _brief(number: int) -> str:
    if number < 10_000:
        return str(number)
    return f"{number // 1000}k" if number < 1_000_000 else f"{number // 1_000_000}M"


def notes(task: TaskStatus, limit: int) -> list[tuple[str, str]]:
    """What to say below its row, each with a style."""
    if task.error:
        return [(f"{text.printable(task.error)}; see `treeward status`", "red")]
    phrases = task_rows.conflicts(task, 3)
    with_base = any(each.other == task.base for each in task.conflicts)
    found = [(each, "red" if with_base and not number else "yellow") for number, each in enumerate(phrases)]
    found = [(task_rows.lost_base(task), "red"), *found] if task.base_gone else found
    found = [(task_rows.stopped_in(task), "yellow"), *found] if task.operation else found
    if task.pr and task_rows.request_needs_you(task):
        words = ", ".join(task_rows.request_words(task.pr))
        found = [(f"{words}; {task_rows.fix_advice(task)}", "red"), *found]
    if task.message and (task.unread or task.state == "waiting" or task_rows.state(task) == task_rows.FAILED):
        found = [(task_rows.first_line(task.message), "red" if task.outcome == "failed" else ""), *found]
    if limit < len(found):
        last, style = found[limit - 1]
        more = text.count(
            len(found) - limit, "more conflict" if len(found) - limit <= len(phrases) else "more note"
        )
        found[limit - 1] = (f"{last}; {more}", style)
    return found[:limit]
