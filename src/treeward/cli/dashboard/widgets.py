"""The two scrolling panes. They draw only rich's `Text`, so nothing in them is read as markup."""

from collections.abc import Sequence

from rich.text import Text
from textual import events
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from treeward.cli.dashboard.fleet import Key, key_of
from treeward.cli.dashboard.rows import Line
from treeward.tasks.listing import TaskStatus


class Pane(ScrollView, can_focus=False):
    lines: Sequence[Text] = ()

    def show(self, lines: Sequence[Text], *, follows: bool = False) -> None:
        """With `follows`, the end stays in view unless the user has scrolled away from it."""
        was_at_end = not self.lines or self.scroll_y >= self.max_scroll_y
        self.lines, self.virtual_size = lines, Size(getattr(lines, "width", 0), len(lines))
        if follows and was_at_end:
            self.scroll_end(animate=False, x_axis=False)
        self.refresh()

    def line_at(self, number: int) -> Text:
        return self.lines[number]

    def render_line(self, y: int) -> Strip:
        left, top = self.scroll_offset
        if top + y >= len(self.lines):
            return Strip.blank(self.size.width, self.rich_style)
        line = Text.assemble(self.line_at(top + y))
        strip = Strip(line.render(self.app.console)).apply_style(self.rich_style)
        return strip.crop_extend(left, left + self.size.width, self.rich_style)


class TaskList(Pane):
    """A task stays chosen wherever it moves. When it has gone, none is, so that no key can hit another."""

    class Clicked(Message):
        def __init__(self, task: TaskStatus, *, twice: bool) -> None:
            super().__init__()
            self.task, self.twice = task, twice

    chosen: Key | None = None
    rows: Sequence[Line] = ()
    mark = ">"
    _last_place = 0
    _clicked: TaskStatus | None = None

    @property
    def tasks(self) -> list[TaskStatus]:
        return [line.task for line in self.rows if line.is_row and line.task]

    @property
    def current(self) -> TaskStatus | None:
        return next((each for each in self.tasks if key_of(each) == self.chosen), None)

    def fill(self, lines: Sequence[Line]) -> None:
        before, self.rows = self._numbers(), lines
        self.show([line.text for line in lines])
        if self.chosen is None and self.tasks:
            self.choose(self.tasks[0])
        elif before != self._numbers() and (task := self.current):
            self.choose(task)

    def choose(self, task: TaskStatus) -> None:
        self.chosen, self._last_place = key_of(task), self.tasks.index(task)
        numbers = self._numbers()
        top = numbers[0] if self._last_place else 0
        region = Region(0, top, 1, numbers[-1] - top + 1)
        self.call_after_refresh(self.scroll_to_region, region, animate=False, immediate=True)
        self.refresh()

    def move(self, steps: int) -> None:
        if tasks := self.tasks:
            place = tasks.index(task) + steps if (task := self.current) else self._last_place
            self.choose(tasks[max(0, min(place, len(tasks) - 1))])

    def _numbers(self) -> list[int]:
        return [
            number for number, line in enumerate(self.rows) if line.task and key_of(line.task) == self.chosen
        ]

    def line_at(self, number: int) -> Text:
        text, task, is_row = self.rows[number]
        line = Text.assemble(" " * 2, text)
        if task and is_row and key_of(task) == self.chosen:
            line = Text.assemble((f"{self.mark} ", "bold"), text)
            line.stylize("reverse", 2, 2 + len(text.plain) - len(text.plain.lstrip().partition("  ")[2]) - 2)
        line.truncate(
            self.scrollable_content_region.width, overflow="crop" if self.mark == ">" else "ellipsis"
        )
        return line

    def on_click(self, event: events.Click) -> None:
        number = event.y + self.scroll_offset.y
        # The first click of two may have moved its task, by marking it as read.
        if event.chain == 1:
            self._clicked = self.rows[number].task if number < len(self.rows) else None
        if self._clicked and event.chain <= 2:
            self.post_message(self.Clicked(self._clicked, twice=event.chain == 2))
