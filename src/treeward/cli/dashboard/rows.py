"""The lines of the list of tasks: those who need the user first, and each stack below its parent."""

from collections.abc import Sequence
from typing import NamedTuple

from rich.text import Text

from treeward import text
from treeward.cli.render import columns, task_rows, task_table
from treeward.cli.render.task_rows import Listing
from treeward.tasks import listing
from treeward.tasks.listing import TaskStatus

MARGIN = 2  # for the mark of the chosen task
_LEAST_MESSAGE = 24


class Line(NamedTuple):
    text: Text
    task: TaskStatus | None = None
    is_row: bool = False  # and not a note below it


def stacked(tasks: Sequence[TaskStatus]) -> list[tuple[TaskStatus, int]]:
    """Each with its depth. A stack stands where its most urgent task would."""
    ranked = sorted(tasks, key=listing.urgency)
    on_branch = {each.branch: each for each in ranked if each.branch}
    ranks: dict[str, int] = {}
    paths = {}
    for rank, task in enumerate(ranked):
        path = [task]
        while (parent := on_branch.get(path[0].base)) and parent not in path:
            path.insert(0, parent)
        for each in path:
            ranks.setdefault(each.name, rank)
        paths[task.name] = [ranks[each.name] for each in path]
    return [(task, len(paths[task.name]) - 1) for task in sorted(ranked, key=lambda each: paths[each.name])]


def matches(task: TaskStatus, words: str) -> bool:
    about = (task.name, task_rows.state(task), task.agent, task.work, task.repository.rpartition("/")[2])
    shown = " ".join([*about, "unread" * task.unread, f"#{task.pr.number}" if task.pr else ""]).casefold()
    return all(word in shown for word in words.casefold().split())


def lines(listings: Sequence[Listing], words: str, width: int, height: int, *, plain: bool) -> list[Line]:
    """Notes give way before any task has to be scrolled to."""
    shown = [each for each in listings if each.error or any(matches(task, words) for task in each.tasks)]
    for with_notes in (True, False):
        if len(found := _lines(shown, words, width - MARGIN, with_notes=with_notes, plain=plain)) <= height:
            break
    return found


def _lines(listings: list[Listing], words: str, width: int, *, with_notes: bool, plain: bool) -> list[Line]:
    ordered = [stacked([task for task in each.tasks if matches(task, words)]) for each in listings]
    cells = [[_cells(task, depth, plain, flag=not with_notes) for task, depth in each] for each in ordered]
    widths = task_table.COLUMNS.fit([row for rows in cells for row in rows], width)
    used = sum(widths.values()) + columns.GAP * len(widths)
    found = []
    for each, tasks, rows in zip(listings, ordered, cells, strict=True):
        found.append(Line(task_table.title(each, width, plain)))
        found += (Line(Text(text.printable(part), "red")) for part in each.error.splitlines())
        if rows:
            found.append(Line(columns.line(task_table.COLUMNS.heading_row(), widths, plain)))
        for (task, depth), row in zip(tasks, rows, strict=True):
            line, has_room = columns.line(row, widths, plain), width - used >= _LEAST_MESSAGE
            if task.message and has_room:
                line.append(" " * (used - line.cell_len)).append(task_rows.first_line(task.message), "dim")
            found.append(Line(line, task, is_row=True))
            notes = task_table.notes(task._replace(message="") if has_room else task, 2) if with_notes else []
            found += (Line(Text(" " * (2 + 2 * depth) + note, style), task) for note, style in notes)
    return found


def _cells(task: TaskStatus, depth: int, plain: bool, *, flag: bool) -> columns.Row:
    row = task_table.cells(task, plain)
    if depth:
        row["TASK"] = Text(
            "  " * (depth - 1) + ("`-" if plain else "└ ") + row["TASK"].plain, row["TASK"].style
        )
    if flag and (task.conflicts or task.operation):
        row["STATE"].append(" !", "bold red")
    return row
