"""Reading a host's terminal. A screen is its visible text, with the escapes for styles that tmux gives."""

import re
from typing import NamedTuple

from treeward.agents import registry

_STYLE = re.compile(r"\x1b\[([0-9;:]*)m|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)")
_RULE = re.compile(r"\s*[─━▄▀╭╰]{3}")
_FRAME = " \xa0│┃"
_BORDER = re.compile(r"[\s─━▄▀▔╭╮╰╯│┃]*")
_CHOICE = re.compile(r"[\u276f\u203a●→] (1\. |\d\. \w|Yes\b|No\b|Trust\b)")
_TRUST = re.compile(r"→ (Trust|Do not trust)\b")
_TOP = re.compile(r" ?╭")  # of a framed dialog
_PLACEHOLDER = re.compile(r'(Press .{1,30} mode\.|Type your message or @path/to/file|Try "[^\n]*")$')
_FOOTER = 12  # lines that may stand below the prompt box
_DIALOG = 20  # lines of a dialog that are worth showing


class _Cell(NamedTuple):
    character: str
    faint: bool
    inverse: bool


def draft(host: str, screen: str) -> str | None:
    """What has been typed into the host's prompt box. None if no box is there, or it is in a special mode."""
    rows = _rows(screen)
    lines = list(map(_plain, rows))
    markers = registry.HOSTS[host].box_markers
    last = max((at for at, line in enumerate(lines) if line.strip()), default=0)
    for at in reversed(range(1, len(rows))):
        start = len(lines[at]) - len(lines[at].lstrip(_FRAME))
        if start > 2 or not lines[at][start:].startswith(markers):
            continue
        if _RULE.match(lines[at - 1]):
            end = next((each for each in range(at + 1, len(rows)) if _RULE.match(lines[each])), None)
        elif registry.HOSTS[host].box_may_be_bare and not lines[at - 1].strip():
            end = max((each for each in range(at + 1, last) if not lines[each].strip()), default=None)
        else:
            continue
        below = [line for line in lines[end:] if line.strip()]
        # An earlier prompt, or the chosen line of a dialog, can look much the same.
        if end is None or len(below) > _FOOTER or any(_CHOICE.match(_bare(line)) for line in below):
            return None
        if rows[at][start].faint or rows[at][start].inverse:
            return None
        typed = "\n".join(map(_typed, [rows[at][start + 1 :], *rows[at + 1 : end]])).strip()
        return "" if _PLACEHOLDER.match(typed) else typed
    return None


def is_ready(host: str, screen: str) -> bool:
    """Whether the host shows its prompt box. Always false for one that is never pasted to."""
    return host in registry.HOSTS and draft(host, screen) is not None


def dialog(host: str, screen: str) -> str:
    """The text of the choice that the host is offering, such as whether to trust a folder, or ""."""
    if host not in registry.HOSTS or is_ready(host, screen):
        return ""
    lines = list(map(_plain, _rows(screen)))
    top = max((at for at, line in enumerate(lines) if _TOP.match(line)), default=0)
    words = [_bare(line) for line in lines[top:] if not _BORDER.fullmatch(line)][-_DIALOG:]
    # With no box to go by, the model's own words could pass for a choice. Such a host reports its others.
    choice = _CHOICE if registry.HOSTS[host].box_markers else _TRUST
    return "\n".join(words) if any(map(choice.match, words)) else ""


def _rows(screen: str) -> list[list[_Cell]]:
    rows: list[list[_Cell]] = [[]]
    faint = inverse = False
    parts = _STYLE.split(screen)
    for text, style in zip(parts[::2], [*parts[1::2], None], strict=True):
        for character in text:
            if character == "\n":
                rows.append([])
            else:
                rows[-1].append(_Cell(character, faint, inverse))
        # A colour's numbers are not styles.
        codes = [] if style is None else re.sub(r"\b[345]8;(5;\d+|2;\d+;\d+;\d+)", "39", style).split(";")
        for code in codes:
            faint = code == "2" or (faint and code not in ("", "0", "22"))
            inverse = code == "7" or (inverse and code not in ("", "0", "27"))
    return rows


def _plain(row: list[_Cell]) -> str:
    return "".join(cell.character for cell in row)


def _bare(line: str) -> str:
    return line.strip(_FRAME)


def _typed(row: list[_Cell]) -> str:
    """A hint is faint, but for its first letter if the cursor is drawn on that."""
    following = [*(cell.faint for cell in row[1:]), False]
    pairs = zip(row, following, strict=False)
    return _bare(_plain([cell for cell, faint in pairs if not (cell.faint or (cell.inverse and faint))]))
