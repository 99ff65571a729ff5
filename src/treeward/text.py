"""Putting users' text into messages so that it stays text."""

import os
from collections.abc import Sequence


def printable(text: str) -> str:
    """Escape control characters, line breaks and bytes that are not UTF-8."""
    return text if text.isprintable() else "".join(map(_escape, text))


def _escape(char: str) -> str:
    if char.isprintable():
        return char
    if "\udc80" <= char <= "\udcff":
        return f"\\x{ord(char) - 0xDC00:02x}"
    return char.encode("unicode_escape").decode("ascii")


def command(*words: str) -> str:
    """A command line that can be pasted into a shell."""
    return " ".join(map(_quote, words))


def _quote(word: str) -> str:
    import shlex

    if word.isprintable():
        return shlex.quote(word)
    plain = (chr(b) if 32 <= b < 127 and b not in b"\\'" else f"\\{b:03o}" for b in os.fsencode(word))
    return f"$'{''.join(plain)}'"


def short_path(path: str) -> str:
    """A path for people to read, with the home directory as `~`."""
    home = os.path.expanduser("~")
    for spelling in (home, os.path.realpath(home)):
        if spelling != "/" and (path + "/").startswith(spelling + "/"):
            return printable("~" + path[len(spelling) :])
    return printable(path)


def capitalized(words: str) -> str:
    """Unlike `str.capitalize`, it leaves the names among them as they are."""
    return words[:1].upper() + words[1:]


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number} {noun if number == 1 else plural or noun + 's'}"


def some(names: Sequence[str], limit: int = 5) -> str:
    """The first few names, and how many more there are."""
    shown = ", ".join(map(printable, names[:limit]))
    return f"{shown} and {len(names) - limit} more" if len(names) > limit else shown


def suggestion(word: str, known: Sequence[str]) -> str:
    """Words to add to a message about a mistyped name, or ""."""
    import difflib

    close = difflib.get_close_matches(word, known, 1) or [each for each in known if word and word in each][:1]
    return f"; did you mean {printable(close[0])}?" if close else ""


def size(byte_count: int) -> str:
    amount = float(byte_count)
    for unit in ("B", "KiB", "MiB", "GiB"):
        if amount < 1024:
            return f"{byte_count} B" if unit == "B" else f"{amount:.1f} {unit}"
        amount /= 1024
    return f"{amount:.1f} TiB"


def age(seconds: float) -> str:
    for length, unit in ((86400, "d"), (3600, "h"), (60, "m")):
        if seconds >= length:
            return f"{int(seconds // length)}{unit}"
    return f"{max(0, int(seconds))}s"


def failure(error: Exception) -> str:
    """An error's message. For the system's errors that is the file and the cause, without the number."""
    if not isinstance(error, OSError) or not error.strerror:
        return str(error)
    if isinstance(error, FileNotFoundError) and error.filename is None and not os.stat(".").st_nlink:
        return "the working directory no longer exists"
    named = isinstance(error.filename, (str, bytes, os.PathLike))
    return f"{short_path(os.fsdecode(error.filename))}: {error.strerror}" if named else error.strerror
