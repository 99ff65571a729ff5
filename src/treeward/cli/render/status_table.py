"""`status` on a terminal."""

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from treeward import text
from treeward.pool.operations import SlotPool, seconds_since
from treeward.pool.status import HERE, ListedSlot, SlotStatus

_COLOURS = {"available": "green", "leased": "blue", "in-use": "blue", HERE: "cyan", "damaged": "red"}
_HEADINGS = ("", "STATUS", "BRANCH", "WORK", "HOLDER", "AGE")
_GAP = 2


def show(pool: SlotPool, base: tuple[str, str], slots: list[ListedSlot], *, by_number: bool) -> None:
    """`by_number` says that a command can name a slot by its number, since this is its pool."""
    console = Console(highlight=False)
    title = text.short_path(pool.repo or pool.store)
    console.print(Text.assemble((title, "bold"), f"  base {base[0]} ", (text.printable(base[1]), "dim")))
    if not slots:
        return
    rows = [_cells(slot.status) for slot in slots]
    widths = _widths([_HEADINGS, *rows], console.width)
    console.print()
    console.print(_line(_HEADINGS, widths, ["dim"] * len(widths)))
    indent = widths[0] + _GAP
    for listed, cells in zip(slots, rows, strict=True):
        slot = listed.status
        colour = _COLOURS.get(slot.status, "yellow")
        console.print(_line(cells, widths, ["bold", colour, "" if slot.branch else "dim", "", "", "dim"]))
        notes, command = _notes(listed, pool, by_number)
        for note in notes:
            console.print(Padding(Text(text.printable(note), "dim"), (0, 0, 0, indent), expand=False))
        if command:  # left to the terminal to wrap, so that it can be copied whole
            console.print(Text(" " * indent + text.printable(command), colour), soft_wrap=True)
    console.print()
    summary = f"{len(slots)} of {pool.config.max_trees} slots, in {text.short_path(pool.directory)}"
    console.print(Text(summary, "dim"), soft_wrap=True)


def _cells(slot: SlotStatus) -> tuple[str, ...]:
    work = [f"{slot.ahead} ahead"] if slot.ahead else []
    work += [f"{len(slot.changed_files)} changed"] if slot.changed_files else []
    age = text.age(seconds_since(slot.leased_at)) if slot.leased_at else ""
    branch = slot.branch or ("detached" if slot.detached else "")
    return (
        slot.name,
        slot.status,
        text.printable(branch),
        ", ".join(work),
        text.printable(slot.lease_holder or slot.task),
        age,
    )


def _widths(rows: list[tuple[str, ...]], available: int) -> list[int]:
    widths = [max(Text(cell).cell_len for cell in column) for column in zip(*rows, strict=True)]
    elastic = (_HEADINGS.index("BRANCH"), _HEADINGS.index("HOLDER"))
    while sum(widths) + _GAP * (len(widths) - 1) > available:
        widest = max(elastic, key=widths.__getitem__)
        if widths[widest] <= 6:
            break
        widths[widest] -= 1
    return widths


def _line(cells: tuple[str, ...], widths: list[int], styles: list[str]) -> Table:
    # One grid for each row, so that notes can run the full width between them.
    grid = Table.grid(padding=(0, _GAP))
    for width in widths:
        grid.add_column(width=width, no_wrap=True, overflow="ellipsis")
    grid.add_row(*map(Text, cells, styles))
    return grid


def _notes(listed: ListedSlot, pool: SlotPool, by_number: bool) -> tuple[list[str], str]:
    """What to say below the row, and the command that comes last."""
    slot, problem, advice = listed
    notes = [] if slot.path.startswith(f"{pool.directory}/") else [text.short_path(slot.path)]
    if slot.processes:
        notes.append(f"running: {text.some([f'{name} ({pid})' for pid, name in slot.processes], 4)}")
    if slot.recovery_backup:
        notes.append(f"its last holder's untracked files are in {text.short_path(slot.recovery_backup)}")
    if problem and (advice or not slot.processes) and slot.status != HERE:
        notes.append(f"{problem}; {advice.purpose}:" if advice else problem)
    words = (
        (slot.name if by_number and word == slot.path else word for word in advice.command) if advice else ()
    )
    return notes, text.command(*words)
