"""Fitting a table's columns to a terminal. Each row is a line of its own, so notes can run between them."""

from collections.abc import Sequence
from typing import NamedTuple

from rich.cells import cell_len
from rich.text import Text

GAP = 2
_ROOM = 16  # an elastic column is cut to this before another gives way
Row = dict[str, Text]  # by heading


class Columns(NamedTuple):
    headings: Sequence[str]
    elastic: Sequence[str]  # their cells may be cut
    least: int  # but not below this width
    give_way: Sequence[str] = ()  # left out if empty, and on a narrow screen in this order

    def heading_row(self) -> Row:
        return {name: Text(name, "dim") for name in self.headings}

    def fit(self, rows: Sequence[Row], available: int) -> dict[str, int]:
        """The width of each column that is shown."""
        widest = {name: max((row[name].cell_len for row in rows), default=0) for name in self.headings}
        widths = {
            name: max(width, len(name))
            for name, width in widest.items()
            if width or name not in self.give_way
        }
        spare = sum(max(widths[name] - _ROOM, 0) for name in self.elastic)
        for name in self.give_way:
            if _total(widths) - spare > available:
                widths.pop(name, None)
        while _total(widths) > available:
            name = max(self.elastic, key=widths.__getitem__)
            if widths[name] <= self.least:
                break
            widths[name] -= 1
        return widths


def _total(widths: dict[str, int]) -> int:
    return sum(widths.values()) + GAP * (len(widths) - 1)


def line(row: Row, widths: dict[str, int], plain: bool) -> Text:
    """`plain` keeps to ASCII."""
    whole = Text()
    for heading, width in widths.items():
        cell = row[heading]
        if cell.cell_len > width:
            cell = Text(shortened(cell.plain, width, plain), cell.style)
        whole.append(cell).append(" " * (width - cell.cell_len + GAP))
    whole.rstrip()
    return whole


def shortened(name: str, width: int, plain: bool) -> str:
    """Cut in the middle, since related names tend to differ at one end."""
    dots = ".." if plain else "…"
    if cell_len(name) <= width:
        return name
    head, tail = name[: len(name) // 2], name[len(name) // 2 :]
    while (head or tail) and cell_len(head + dots + tail) > width:
        head, tail = (head[:-1], tail) if cell_len(head) > cell_len(tail) else (head, tail[1:])
    return head + dots + tail
