"""`status` on a terminal."""

from rich.console import Console, OverflowMethod
from rich.padding import Padding
from rich.text import Text

from treeward import text
from treeward.cli.render import columns
from treeward.cli.render.columns import Columns, Row
from treeward.pool.operations import SlotPool, seconds_since
from treeward.pool.status import HERE, ListedSlot, SlotStatus
from treeward.pool.steps import copies

_COLOURS = {"available": "green", "leased": "blue", "in-use": "blue", HERE: "cyan", "damaged": "red"}
_COLUMNS = Columns(("", "STATUS", "BRANCH", "WORK", "HOLDER", "AGE"), elastic=("BRANCH", "HOLDER"), least=6)


def show(pool: SlotPool, base: tuple[str, str], slots: list[ListedSlot], *, by_number: bool) -> None:
    """`by_number` says that a command can name a slot by its number, since this is its pool."""
    console = Console(highlight=False)
    title = text.short_path(pool.repo or pool.store)
    console.print(Text.assemble((title, "bold"), f"  base {base[0]} ", (text.printable(base[1]), "dim")))
    if not slots:
        return
    rows = [_cells(slot.status) for slot in slots]
    widths, plain = _COLUMNS.fit(rows, console.width), console.options.ascii_only
    overflow: OverflowMethod = "crop" if plain else "ellipsis"
    console.print()
    console.print(columns.line(_COLUMNS.heading_row(), widths, plain), no_wrap=True, overflow=overflow)
    indent = widths[""] + columns.GAP
    for listed, row in zip(slots, rows, strict=True):
        console.print(columns.line(row, widths, plain), no_wrap=True, overflow=overflow)
        notes, command = _notes(listed, pool, by_number)
        for note in notes:
            console.print(Padding(Text(text.printable(note), "dim"), (0, 0, 0, indent), expand=False))
        if command:  # left to the terminal to wrap, so that it can be copied whole
            console.print(
                Text(" " * indent + text.printable(command), _colour(listed.status)), soft_wrap=True
            )
    console.print()
    summary = f"{len(slots)} of {pool.config.max_trees} slots, in {text.short_path(pool.directory)}"
    console.print(Text(summary, "dim"), soft_wrap=True)
    if kept := copies.summary(pool):
        console.print(Text(kept, "dim"), soft_wrap=True)


def _colour(slot: SlotStatus) -> str:
    return _COLOURS.get(slot.status, "yellow")


def _cells(slot: SlotStatus) -> Row:
    work = [f"{slot.ahead} ahead"] if slot.ahead else []
    work += [f"{len(slot.changed_files)} changed"] if slot.changed_files else []
    age = text.age(seconds_since(slot.leased_at)) if slot.leased_at else ""
    branch = slot.branch or ("detached" if slot.detached else "")
    return {
        "": Text(slot.name, "bold"),
        "STATUS": Text(slot.status, _colour(slot)),
        "BRANCH": Text(text.printable(branch), "" if slot.branch else "dim"),
        "WORK": Text(", ".join(work)),
        "HOLDER": Text(text.printable(slot.lease_holder or slot.task)),
        "AGE": Text(age, "dim"),
    }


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
    if not advice:
        return notes, ""
    words = (slot.name if by_number and word == slot.path else word for word in advice.command)
    return notes, text.command(*words)
