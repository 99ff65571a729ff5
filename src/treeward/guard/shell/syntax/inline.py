"""Splits a program in Python, JavaScript, Ruby, Perl or PHP into tokens and brackets. It never fails."""

import re

_DEEPEST = 30
_QUOTED = r"""(?:'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*")"""
_LONG = r"""(?:\'\'\'(?:[^\\]|\\.)*?(?:\'\'\'|\Z)|\"\"\"(?:[^\\]|\\.)*?(?:\"\"\"|\Z))"""
_OTHER = r"(?P<other>[$\w]+|[=!<>]=+|=>|::|\n|\S)"
_WITH_HASHES = rf"#[^\n]*|(?P<prefix>\b[rbfRBF]{{1,2}})?(?P<string>{_LONG}|{_QUOTED})|{_OTHER}"
_WITH_SLASHES = rf"//[^\n]*|/\*.*?(?:\*/|\Z)|(?P<prefix>)(?P<string>`(?:[^`\\]|\\.)*`|{_QUOTED})|{_OTHER}"
# How each language puts a value into a string, and what such a string starts with.
_FIELDS = {
    "python": (r"\{([^{}]*)\}", "f"),
    "javascript": (r"\$\{([^{}]*)\}", "`"),
    "ruby": (r"#\{([^{}]*)\}", '"'),
    "perl": (r"(\$\w+)", '"'),
    "php": (r"(\$\w+)", '"'),
}


class String:
    """`pieces` alternates between its text and the expressions that are put into it."""

    def __init__(self, pieces: list[str]) -> None:
        self.pieces = pieces


class Brackets:
    def __init__(self, opening: str) -> None:
        self.opening = opening
        self.items: list[Item] = []


Item = str | String | Brackets


def parse(code: str, language: str) -> list[Item]:
    pattern = _WITH_SLASHES if language in ("javascript", "php") else _WITH_HASHES
    open_now, too_deep = [Brackets("{")], 0
    for found in re.finditer(pattern, code, re.DOTALL):
        token, inner = found["other"], open_now[-1]
        if token in ("(", "[", "{"):
            if len(open_now) > _DEEPEST:
                too_deep += 1
            else:
                open_now.append(Brackets(token))
                inner.items.append(open_now[-1])
        elif token in (")", "]", "}"):
            if too_deep:
                too_deep -= 1
            elif len(open_now) > 1:
                open_now.pop()
        elif found["string"]:
            inner.items.append(_string(found["prefix"] or "", found["string"], language))
        elif token and (token != "\n" or inner.opening == "{"):
            inner.items.append("." if token == "::" else token)
    return open_now[0].items


def _string(prefix: str, quoted: str, language: str) -> String:
    width = 3 if quoted.startswith(("'''", '"""')) else 1
    field, mark = _FIELDS[language]
    text = quoted[width:-width]
    return String(re.split(field, text) if mark in prefix.lower() + quoted[0] else [text])
