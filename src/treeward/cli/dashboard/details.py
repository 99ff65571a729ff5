"""What is shown of the chosen task. Whatever an agent or a file says stays text."""

from collections.abc import Sequence
from enum import StrEnum, auto
from typing import overload

from rich.console import Console
from rich.text import Text

from treeward import text
from treeward.background import viewing
from treeward.cli.render import task_rows, task_table
from treeward.pool.operations import SlotPool
from treeward.tasks import operations as tasks
from treeward.tasks.listing import TaskStatus

_LONGEST_MESSAGE = 100_000
_WIDEST_LINE = 2000
_HEADERS = ("diff --git ", "index ", "--- ", "+++ ", "new file", "deleted file", "rename ", "similarity ")


class View(StrEnum):
    ANSWER = auto()
    SCREEN = auto()
    DIFF = auto()
    OUTPUT = auto()


def safe(line: str) -> str:
    return text.printable(line.removesuffix("\r").expandtabs(4).replace("\xa0", " "))


def wrapped(message: str, width: int, style: str = "") -> list[Text]:
    whole = Text("\n".join(map(safe, message[:_LONGEST_MESSAGE].split("\n"))), style)
    return list(whole.wrap(Console(), max(width, 8)))


def answer(task: TaskStatus, width: int) -> list[Text]:
    state = task_rows.state(task)
    headings = {"waiting": "It asks:", task_rows.FAILED: "It has failed:", "working": "It is working."}
    heading = headings.get(
        state, "Its last answer:" if task.message else f"It is {state}, and has said nothing."
    )
    lines = [Text(heading, "bold"), *(wrapped(task.message.strip("\n"), width) if task.message else ())]
    if state == "waiting":
        lines += [
            Text(),
            Text("Enter goes to its terminal." if task.background else "Answer in its terminal.", "dim"),
        ]
    notes = task_table.notes(task._replace(message=""), 100)
    if task.pr:
        notes.append((f"{task.pr.url}: {', '.join(task_rows.request_words(task.pr))}", ""))
    if task.path:
        notes.append((f"{text.short_path(task.path)}, with ports from {task.port}", "dim"))
    return [*lines, Text(), *(line for note, style in notes for line in wrapped(note, width, style))]


def screen(pool: SlotPool, name: str) -> Sequence[Text]:
    return _Styled(viewing.screen(pool, name).split("\n"), is_diff=False)


def diff(pool: SlotPool, name: str) -> Sequence[Text]:
    shown = tasks.diff(pool, name, ["--no-color", "--no-ext-diff", "--stat", "--patch"], capture=True)[1]
    return (
        _Styled(shown.removesuffix("\n").split("\n"), is_diff=True) if shown else [Text("No changes.", "dim")]
    )


class _Styled(Sequence[Text]):
    """A diff may have a million lines, of which a screenful is looked at."""

    def __init__(self, lines: list[str], *, is_diff: bool) -> None:
        self._lines, self._is_diff = lines, is_diff
        self.width = min(max(map(len, lines), default=0) + 8, _WIDEST_LINE)

    def __len__(self) -> int:
        return len(self._lines)

    @overload
    def __getitem__(self, index: int) -> Text: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Text]: ...
    def __getitem__(self, index: int | slice) -> Text | Sequence[Text]:
        if isinstance(index, slice):
            return _Styled(self._lines[index], is_diff=self._is_diff)
        line, colours = self._lines[index], {"+": "green", "-": "red", "@": "cyan"}
        style = "bold" if line.startswith(_HEADERS) else colours.get(line[:1], "")
        return Text(safe(line[:_WIDEST_LINE]), style if self._is_diff else "")
