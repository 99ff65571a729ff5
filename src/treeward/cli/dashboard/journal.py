"""What the screen has to tell: notices, and the output of the commands that it has started."""

import re
import signal
import time
from collections.abc import Callable, Iterable, Iterator

from rich.cells import cell_len, chop_cells, set_cell_size
from rich.text import Text

from treeward.cli.dashboard import details
from treeward.cli.dashboard.actions import Command

_NEWS_SECONDS = 30
_KEPT = 200
_UNWRAPPED = 10_000
_ADVICE = re.compile(r"^(?=.{,4000}$).*(: |`)(git|jj|treeward) ")
_GAP = re.compile(r"(?<!\w)'[^']*'| ")  # a space, or a quoted word that must not be broken


class Journal:
    def __init__(self) -> None:
        self.entries: list[Command | str] = []
        self.changed: Callable[[], object] = lambda: None  # any thread may call it
        self.concluded_at = 0.0
        self._standing: list[str] = []  # what the last look had to say
        self._lasting: set[str] = set()  # and what more than one look has said
        self._seen = 0  # how many entries the user has dismissed

    def add(self, entry: Command | str) -> None:
        self.entries.append(entry)
        self.concluded_at = time.monotonic()
        self.changed()

    def note(self, message: str) -> None:
        if message.strip():
            self.add(message.strip("\n"))

    def note_look(self, notices: list[str]) -> None:
        """One that each look repeats is a state of affairs, and is shown for as long as it holds."""
        self._lasting.update(set(notices).intersection(self._standing))
        for notice in notices:
            if notice not in self._lasting:
                self.note(notice)
        self._standing = notices

    def dismiss(self) -> None:
        self._seen = len(self.entries)

    def running(self) -> list[Command]:
        return [each for each in self.entries if isinstance(each, Command) and each.status is None]

    def latest(self, width: int, height: int) -> list[Text]:
        """A failure stays until it is dismissed, since the user may have looked away."""
        last = self.entries[-1] if len(self.entries) > self._seen else None
        is_recent = time.monotonic() - self.concluded_at < _NEWS_SECONDS
        lines = _lines(last, width, height) if last and (is_recent or getattr(last, "status", 0) != 0) else []
        if last and len(lines) > height:
            # Each of the last lines gets one row, so that a long command does not push the result away.
            first, *rest = _lines(last, _UNWRAPPED, height)
            lines = [first, *rest[2 - height :], Text("o shows all of it, and Esc hides it", "dim")]
            for line in (each for each in lines if each.cell_len > width):
                line.truncate(width - 3, overflow="crop")
                line.append("...")
        others = [_heading(each) for each in self.running() if each is not last]
        standing = [
            line for each in self._standing if each != last or not lines for line in _lines(each, width, 0)
        ]
        return [*standing[:2], *others[-2:], *lines]

    def whole(self, width: int) -> list[Text]:
        found = [line for entry in self.entries[-_KEPT:] for line in (*_lines(entry, width, 2000), Text())]
        return found[:-1] or [Text("No command has been run from here.", "dim")]

    def for_the_record(self) -> list[str]:
        """Such as how to undo a landing, or a rescue's id, which must not vanish with the screen."""
        return [
            each
            if isinstance(each, str)
            else "\n".join([_heading(each).plain, *each.output.split("\n")[-12:]])
            for each in self.entries[-_KEPT:]
            if not isinstance(each, str) or each not in self._lasting
        ]


def _heading(command: Command) -> Text:
    ending = {
        None: ("running; c interrupts it", "cyan"),
        0: ("done", "green"),
        3: ("left as it was", "yellow"),
    }
    ending |= dict.fromkeys((-signal.SIGINT, 128 + signal.SIGINT), ("interrupted", "yellow"))
    word, style = ending.get(command.status, ("failed", "red"))
    return Text.assemble((f"$ {command.shown}", "bold"), "  ", (word, style))


def _lines(entry: Command | str, width: int, last: int) -> list[Text]:
    if isinstance(entry, str):
        return _wrapped(entry.split("\n"), width, "yellow")
    # A progress bar writes each of its states over the one before.
    said = (line.rstrip("\r").rpartition("\r")[2] for line in entry.output.split("\n")[-last:])
    return [_heading(entry), *(_wrapped(said, width) if entry.output else ())]


def _wrapped(lines: Iterable[str], width: int, style: str = "") -> list[Text]:
    rows: list[Text] = []
    for line in lines:
        if _ADVICE.search(line):
            rows += (Text(row, style) for row in _continued(details.safe(line), max(width, 8)))
        else:
            rows += details.wrapped(line, width, style)
    return rows


def _continued(line: str, width: int) -> Iterator[str]:
    """A shell reads these rows as one line. The backslash is in the last column, so that no space follows."""
    while cell_len(line) > width:
        room = len(chop_cells(line[:width], width - 1)[0])
        gaps = [each.end() for each in _GAP.finditer(line) if each[0] == " " and each.end() <= room]
        cut = max(gaps, default=room)
        yield set_cell_size(line[:cut], width - 1) + "\\"
        line = line[cut:]
    yield line
