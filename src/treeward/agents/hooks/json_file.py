"""Changing one key of a JSON file that a person edits. All other text stays as they wrote it."""

import json
import os
import re
import stat
from typing import Any, NamedTuple

from treeward import files, text
from treeward.errors import TreewardError

_BOM = "\ufeff"
_SPACE = " \t\r\n"
_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*")|//[^\r\n]*|/\*.*?\*/', re.DOTALL)


class _Member(NamedTuple):
    key: str
    start: int
    value_start: int
    end: int


class JsonFile:
    """A file that is missing or blank is an empty object. Pass `comments` if its host allows them."""

    def __init__(self, path: str, *, comments: bool = False) -> None:
        self._path, self._comments = path, comments
        try:
            self._text = (files.read_bytes(path) or b"").decode()
            if not self._text.strip(_BOM + _SPACE):
                self._text = "{}\n"
            self.values = json.loads(self._code().removeprefix(_BOM))
        except (ValueError, RecursionError) as error:
            cause = str(error)
            if isinstance(error, json.JSONDecodeError) and error.doc.startswith("/", error.pos):
                cause = f"line {error.lineno} has a comment"
            raise TreewardError(f"{text.short_path(path)} is not valid JSON, and was kept: {cause}") from None
        if not isinstance(self.values, dict):
            raise TreewardError(f"{text.short_path(path)} is not a JSON object, and was kept")

    def _code(self) -> str:
        """The text with its comments blanked, so that all else keeps its position."""
        if not self._comments:
            return self._text
        return _STRING_OR_COMMENT.sub(lambda found: found[1] or re.sub(r"[^\r\n]", " ", found[0]), self._text)

    def set(self, key: str, value: Any) -> None:
        """None removes the key, and a file that has no other."""
        self._require_single_keys(key)
        members = self._members()
        at = next((at for at, member in enumerate(members) if member.key == key), None)
        others = [member for member in members if member.key != key]
        code = self._code()
        opening, closing = code.index("{") + 1, code.rindex("}")
        newline = "\r\n" if "\r\n" in self._text else "\n"
        found = re.search(r"\n([ \t]+)", self._text)
        indent = found[1] if found else "  "
        line = newline + indent
        written = json.dumps(value, indent=indent, ensure_ascii=False).replace("\n", line)
        if value is None and not others and code == self._text and not os.path.islink(self._path):
            files.remove_file(self._path)
        elif value is None and not others:
            self._replace(opening, closing, "")
        elif value is None and at == 0:
            self._replace(members[0].start, members[1].start, "")
        elif value is None and at:
            self._replace(members[at - 1].end, members[at].end, "")
        elif at is not None:
            self._replace(members[at].value_start, members[at].end, written)
        elif value is not None and members:
            self._replace(members[-1].end, members[-1].end, f",{line}{json.dumps(key)}: {written}")
        elif value is not None:
            self._replace(opening, closing, f"{line}{json.dumps(key)}: {written}{newline}")

    def _members(self) -> list[_Member]:
        code = self._code()

        def skip(at: int) -> int:
            while code[at] in _SPACE + ",:":
                at += 1
            return at

        read, members = json.JSONDecoder().raw_decode, []
        start = skip(code.index("{") + 1)
        while code[start] != "}":
            key, end = read(code, start)
            members.append(_Member(key, start, skip(end), read(code, skip(end))[1]))
            start = skip(members[-1].end)
        return members

    def _require_single_keys(self, key: str) -> None:
        """A parser keeps only the last of two equal keys, so writing its result back would lose the other."""

        def check(pairs: list[tuple[str, Any]]) -> None:
            names = [name for name, _ in pairs]
            if twice := next((name for name in names if names.count(name) > 1), None):
                where = text.short_path(self._path)
                raise TreewardError(f"{where} has the key {twice!r} twice, and was kept. Merge them first.")

        members = [member for member in self._members() if member.key == key]
        check([(member.key, None) for member in members])
        for member in members:
            json.loads(self._code()[member.value_start : member.end], object_pairs_hook=check)

    def _replace(self, start: int, end: int, new: str) -> None:
        # The user's comments in what is replaced move to just after it.
        found = _STRING_OR_COMMENT.finditer(self._text[start:end])
        newline = "\r\n" if "\r\n" in self._text else "\n"
        kept = "".join(f" {each[0]}{newline}" for each in found if not each[1])
        self._text = self._text[:start] + new + kept + self._text[end:]
        path = files.real_path(self._path)  # settings are often a link into a dotfiles repository
        os.makedirs(os.path.dirname(path), exist_ok=True)
        before = os.stat(path) if os.path.exists(path) else None
        mode = stat.S_IMODE(before.st_mode) if before else 0o644
        files.replace_file(path, self._text.encode(errors="backslashreplace"), mode)
        if before:
            if os.geteuid() == 0:
                os.chown(path, before.st_uid, before.st_gid)
            os.chmod(path, mode)  # the umask has narrowed it
