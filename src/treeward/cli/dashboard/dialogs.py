"""The questions that the screen asks, and its list of keys."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.message import Message
from textual.screen import ModalScreen
from textual.widgets import Static, TextArea

from treeward.cli.dashboard.actions import Field

_CSS = """
Question, Keys { align: center middle; background: transparent; }
#box { width: 76; max-width: 100%; height: auto; max-height: 100%; padding: 0 1;
       border: round ansi_default; background: ansi_default; }
#question { text-style: bold; margin-bottom: 1; }
#choices { margin-top: 1; link-color: ansi_default; link-style: none; }
Entry, Entry:focus { height: auto; max-height: 8; border: none;
                     border-left: solid ansi_default; padding: 0 1; }
Entry:focus { border-left: thick ansi_cyan; }
Entry .text-area--cursor, Entry:ansi .text-area--cursor {
    color: ansi_default; background: ansi_default; text-style: reverse; }
"""


class Entry(TextArea):
    """A line of input would drop all but the first line of a paste."""

    class Entered(Message):
        pass

    async def _on_key(self, event: events.Key) -> None:
        if event.key in ("enter", "ctrl+j", "shift+enter"):
            event.stop()
            event.prevent_default()
            if event.key == "enter":
                self.post_message(self.Entered())
            else:
                self.insert("\n")


class Question(ModalScreen[list[str] | None]):
    """Gives what is in its fields, or None. Enter is no yes, since it may have been meant for a task."""

    CSS, SCOPED_CSS = _CSS, False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,ctrl+c", "refuse", priority=True),
        Binding("y", "agree"),
        Binding("n,q", "answer_no"),
    ]

    def __init__(
        self,
        question: str,
        fields: Sequence[Field],
        drafts: list[str],
        typed: Callable[[], object] = lambda: None,
    ) -> None:
        """What is typed goes into `drafts` at once, so that it outlasts a refusal."""
        super().__init__()
        self._question, self._fields, self._drafts, self._typed = question, fields, drafts, typed
        drafts[:] = [*drafts, *[""] * len(fields)][: len(fields)]

    def compose(self) -> ComposeResult:
        with VerticalScroll(id="box", can_focus=False):
            yield Static(Content(self._question), id="question")
            for field, draft in zip(self._fields, self._drafts, strict=True):
                yield Static(Content(field.label))
                entry = Entry(draft, highlight_cursor_line=False)
                entry.cursor_blink = False
                entry.move_cursor(entry.document.end)
                yield entry
            agree = (
                "[b]Enter[/] go on   [b]Ctrl-J[/] new line"
                if self._fields
                else "[@click=screen.agree][b]y[/] yes[/]"
            )
            refuse = "[b]Esc[/] cancel" if self._fields else "[b]n[/] no"
            yield Static(f"{agree}   [@click=screen.refuse]{refuse}[/]", id="choices")

    def on_text_area_changed(self) -> None:
        self._drafts[:] = [entry.text for entry in self.query(Entry)]
        self._typed()

    def on_entry_entered(self) -> None:
        entries = list(self.query(Entry))
        given = [entry.text.strip() for entry in entries]
        lacking = [
            entry
            for entry, field in zip(entries, self._fields, strict=True)
            if field.is_needed and not entry.text.strip()
        ]
        if self.focused is not entries[-1]:
            self.focus_next()
        elif lacking:
            lacking[0].focus()
        elif self.is_current:
            self.dismiss(given)

    def action_agree(self) -> None:
        if not self._fields:
            self.dismiss([])

    def action_answer_no(self) -> None:
        if not self._fields:
            self.dismiss(None)

    def action_refuse(self) -> None:
        self.dismiss(None)


class Keys(ModalScreen[None]):
    CSS, SCOPED_CSS = _CSS, False
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q,question_mark,enter,ctrl+c", "dismiss")]

    def __init__(self, keys: Sequence[tuple[str, str]]) -> None:
        super().__init__()
        self._keys = keys

    def compose(self) -> ComposeResult:
        with VerticalScroll(id="box"):
            lines = (Content.assemble((f"{key:<11}", "bold"), purpose) for key, purpose in self._keys)
            yield Static(Content("\n").join(lines))

    def on_click(self) -> None:
        self.dismiss()
