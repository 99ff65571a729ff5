"""`list` on a terminal."""

from collections import Counter
from collections.abc import Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from treeward import text
from treeward.agents import registry
from treeward.cli.render import task_rows
from treeward.cli.render.task_rows import Listing
from treeward.tasks.listing import TaskStatus

# The marks tell the states apart where there is no colour.
_STATES = {
    "waiting": ("?", "?", "bold yellow"),
    "idle": ("●", "*", "green"),
    "stopped": ("○", "o", ""),
    "working": ("▸", ">", "cyan"),
    "parked": ("·", ".", "dim"),
}
_WORK = {"none": "dim", "uncommitted": "", "committed": "green", "pushed": "cyan"}
_HEADINGS = ("TASK", "STATE", "AGENT", "WORK", "COMMITS", "LINES", "AGE")
_GIVE_WAY = ("AGENT", "COMMITS", "AGE", "LINES", "WORK")  # on a narrow screen, in this order
_NAME_ROOM = 16  # a name is cut to this before a column gives way
_GAP, _INDENT = 2, 4
NOTES = 3  # lines about conflicts below one task


def show(listings: Sequence[Listing]) -> None:
    console = Console(highlight=False)
    for line in lines(console, listings):
        console.print(line, soft_wrap=True)


def lines(console: Console, listings: Sequence[Listing], notes: int = NOTES) -> list[Text]:
    """None is wider than the screen. With fewer `notes`, they are cut short and not wrapped."""
    plain = console.options.ascii_only
    cells = [[_cells(task, plain, flag=not notes) for task in each.tasks] for each in listings]
    widths = _widths([row for rows in cells for row in rows], console.width)
    shown: list[Text] = []
    for listing, rows in zip(listings, cells, strict=True):
        shown += [Text()] if shown else []
        shown.append(_title(listing, console.width, plain))
        if listing.error:
            shown += wrapped(console, listing.error, "red")
        if rows:
            shown += [Text(), _row({name: Text(name, "dim") for name in _HEADINGS}, widths, plain)]
        for task, row in zip(listing.tasks, rows, strict=True):
            shown.append(_row(row, widths, plain))
            for note, style in _notes(task, notes):
                below = Text(" " * _INDENT + note, style)
                shown += wrapped(console, note, style, _INDENT) if notes == NOTES else [below]
    for line in shown:
        line.truncate(console.width, overflow="crop" if plain else "ellipsis")
    return shown


def wrapped(console: Console, message: str, style: str, indent: int = 0) -> list[Text]:
    whole = Text("\n".join(map(text.printable, message.split("\n"))))
    parts = whole.wrap(console, max(console.width - indent - 2, 8))
    return [
        Text(" " * (indent + (2 if number and indent else 0)) + part.plain.rstrip(), style)
        for number, part in enumerate(parts)
    ]


def _title(listing: Listing, width: int, plain: bool) -> Text:
    states, bases = Counter(task.state for task in listing.tasks), {task.base for task in listing.tasks}
    summary = Text(f"  {text.count(len(listing.tasks), 'task')}" if listing.tasks else "")
    if len(bases) == 1 and (base := bases.pop()) and width - cell_len(base) >= 50:
        summary.append(f" on {text.printable(base)}")
    if states["waiting"]:
        summary.append(", ").append(f"{states['waiting']} waiting for you", _STATES["waiting"][2])
    place = _shortened(text.short_path(listing.repository), max(width - summary.cell_len, 12), plain)
    return Text.assemble((place, "bold"), summary)


def _cells(task: TaskStatus, plain: bool, *, flag: bool) -> dict[str, Text]:
    """`flag` marks a task whose notes there is no room for."""
    mark, plain_mark, style = _STATES[task.state]
    host = registry.HOSTS.get(task.agent)
    up, down = "^v" if plain else "↑↓"
    work = Text("unknown", "red") if task.error else Text(task.work, _WORK[task.work])
    return {
        "TASK": Text(text.printable(task.name), "dim" if task.state == "parked" else "bold"),
        "STATE": Text(f"{plain_mark if plain else mark} {task.state}", style),
        "AGENT": Text(host.program if host else text.printable(task.agent)),
        "WORK": Text.assemble(work, (" !", "bold red"))
        if flag and (task.conflicts or task.operation)
        else work,
        "COMMITS": _counts((up, task.ahead, ""), (down, task.behind, "dim")),
        "LINES": _counts(("+", task.added, "green"), ("-", task.removed, "red")),
        "AGE": Text(task_rows.age(task), "dim"),
    }


def _counts(*counts: tuple[str, int, str]) -> Text:
    return Text(" ").join(Text(sign + _brief(number), style) for sign, number, style in counts if number)


def _brief(number: int) -> str:
    if number < 10_000:
        return str(number)
    return f"{number // 1000}k" if number < 1_000_000 else f"{number // 1_000_000}M"


def _notes(task: TaskStatus, limit: int) -> list[tuple[str, str]]:
    if task.error:
        return [(f"{text.printable(task.error)}; see `treeward status`", "red")][:limit]
    phrases = task_rows.conflicts(task, 3)
    with_base = any(each.other == task.base for each in task.conflicts)
    notes = [(each, "red" if with_base and not number else "yellow") for number, each in enumerate(phrases)]
    notes = [(task_rows.lost_base(task), "red"), *notes] if task.base_gone else notes
    notes = [(task_rows.stopped_in(task), "yellow"), *notes] if task.operation else notes
    if 0 < limit < len(notes):
        last, style = notes[limit - 1]
        notes[limit - 1] = (f"{last}; {text.count(len(notes) - limit, 'more conflict')}", style)
    return notes[:limit]


def _widths(rows: list[dict[str, Text]], available: int) -> dict[str, int]:
    """The columns that have something in them, and fit."""
    widest = {name: max((row[name].cell_len for row in rows), default=0) for name in _HEADINGS}
    widths = {name: max(width, len(name)) for name, width in widest.items() if width}

    def room() -> int:
        return available - sum(width + _GAP for name, width in widths.items() if name != "TASK")

    for name in _GIVE_WAY:
        if room() < min(widest["TASK"], _NAME_ROOM):
            widths.pop(name, None)
    return {**widths, "TASK": max(min(widths.get("TASK", 0), room()), 4)}


def _row(cells: dict[str, Text], widths: dict[str, int], plain: bool) -> Text:
    name = cells["TASK"]
    cells = {**cells, "TASK": Text(_shortened(name.plain, widths["TASK"], plain), name.style)}
    row = Text()
    for heading, width in widths.items():
        row.append(cells[heading]).append(" " * (width - cells[heading].cell_len + _GAP))
    row.rstrip()
    return row


def _shortened(name: str, width: int, plain: bool) -> str:
    """Cut in the middle, since related names tend to differ at one end."""
    dots = ".." if plain else "…"
    if cell_len(name) <= width:
        return name
    head, tail = name[: len(name) // 2], name[len(name) // 2 :]
    while (head or tail) and cell_len(head + dots + tail) > width:
        head, tail = (head[:-1], tail) if cell_len(head) > cell_len(tail) else (head, tail[1:])
    return head + dots + tail
