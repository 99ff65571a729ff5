"""The questions that the screen asks, and its list of keys."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Static, TextArea

from treeward.cli.dashboard.actions import Field

_CSS = """
Question, Keys { align: center middle; background: transparent; }
#box { width: 76; max-width: 100%; height: auto; max-height: 100%; padding: 0 1;
       border: round ansi_default; background: ansi_default; }
#question { text-style: bold; margin-bottom: 1; }
.choices { margin-top: 1; link-color: ansi_default; link-style: none; }
TextArea, TextArea:focus { height: auto; max-height: 8; border: none;
                     border-left: solid ansi_default; padding: 0 1; }
TextArea:focus { border-left: thick ansi_cyan; }
TextArea .text-area--cursor, TextArea:ansi .text-area--cursor {
    color: ansi_default; background: ansi_default; text-style: reverse; }
"""


class Question(ModalScreen[list[str] | None]):
    """Gives what is in its fields, or None. While it waits for a yes, any other key than `y` refuses."""

    CSS, SCOPED_CSS = _CSS, False
    AUTO_FOCUS = None

    def __init__(
        self,
        question: str,
        fields: Sequence[Field],
        drafts: list[str],
        typed: Callable[[], object] = lambda: None,
        *,
        needs_yes: bool = False,
    ) -> None:
        """What is typed goes into `drafts` at once, so that it outlasts a refusal."""
        super().__init__()
        self._question, self._fields, self._drafts, self._typed = question, fields, drafts, typed
        drafts[:] = [*drafts, *[""] * len(fields)][: len(fields)]
        self._entries: list[TextArea] = []
        self._awaits_yes = needs_yes or not fields

    def compose(self) -> ComposeResult:
        with VerticalScroll(id="box", can_focus=False):
            yield Static(Content(self._question), id="question")
            for field, draft in zip(self._fields, self._drafts, strict=True):
                yield Static(Content(field.label), classes="form")
                # A line of input would drop all but the first line of a paste.
                self._entries.append(entry := TextArea(draft, highlight_cursor_line=False, classes="form"))
                entry.cursor_blink = False
                yield entry
            lines = "[b]Ctrl-J[/] new line   " * any(field.has_lines for field in self._fields)
            going_on = f"[b]Enter[/] go on   {lines}[@click=screen.refuse][b]Esc[/] cancel[/]"
            yield Static(going_on, classes="choices form")
            yield Static(
                "[@click=screen.agree][b]y[/] yes[/]   [@click=screen.refuse][b]n[/] no[/]",
                classes="choices yes",
            )

    def on_mount(self) -> None:
        for entry in self._entries:
            entry.select_all()  # so that typing replaces an old draft
        self._show()

    def _show(self) -> None:
        self.query(".form").set(display=not self._awaits_yes)
        self.query(".yes").set(display=self._awaits_yes)
        self.set_focus(None if self._awaits_yes else self._entries[0])

    def take(self, event: events.Key | events.Paste, *, is_hasty: bool) -> bool:
        """False for a key that is left to the field's own bindings. A hasty `y` is part of some word."""
        key = event.key if isinstance(event, events.Key) else ""
        if self._awaits_yes:
            (self.action_agree if key == "y" and not is_hasty else self.action_refuse)()
            return True
        entry = self.focused if isinstance(self.focused, TextArea) else self._entries[0]
        if key in ("escape", "ctrl+c"):
            self.dismiss(None)
        elif key == "enter":
            self._go_on(entry)
        elif isinstance(event, events.Paste):
            self._write(entry, event.text.replace("\r\n", "\n").replace("\r", "\n"))
        elif key in ("ctrl+j", "shift+enter") or event.is_printable:
            self._write(entry, event.character if event.is_printable and event.character else "\n")
        else:
            return False
        return True

    def _write(self, entry: TextArea, typed: str) -> None:
        has_lines = self._fields[self._entries.index(entry)].has_lines
        entry.replace(
            typed if has_lines else typed.replace("\n", " "),
            *entry.selection,
            maintain_selection_offset=False,
        )
        self.on_text_area_changed()

    def on_text_area_changed(self) -> None:
        self._drafts[:] = [entry.text for entry in self._entries]
        self._typed()

    def _go_on(self, entry: TextArea) -> None:
        pairs = zip(self._entries, self._fields, strict=True)
        lacking = [each for each, field in pairs if field.is_needed and not each.text.strip()]
        if rest := self._entries[self._entries.index(entry) + 1 :] or lacking:
            self.set_focus(rest[0])
        else:
            self.dismiss([each.text.strip() for each in self._entries])

    def action_agree(self) -> None:
        if not self._fields:
            self.dismiss([])
            return
        self._awaits_yes = False
        self._show()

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
