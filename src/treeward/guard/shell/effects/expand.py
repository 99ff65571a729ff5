"""Expands words as far as the text allows, and judges the code inside them."""

import os

from treeward.guard.shell import table
from treeward.guard.shell.effects import values
from treeward.guard.shell.effects.state import Shell
from treeward.guard.shell.effects.values import MANY, NAME, NUMBER, PIPE, TEXT, TOKEN, WORDS
from treeward.guard.shell.syntax.cursor import NAME_CHARACTERS, is_name
from treeward.guard.shell.syntax.nodes import (
    Arithmetic,
    Array,
    Node,
    Opaque,
    Parameter,
    Part,
    Substitution,
    Text,
    Word,
)

MOST_ALTERNATIVES = 64
# While a word is expanded, lone surrogates stand in for its unquoted special characters.
STAR, QUERY, BRACKET, OPEN, COMMA, CLOSE = ACTIVE = "\ud810\ud811\ud812\ud813\ud814\ud815"
ACTIVATE = str.maketrans("*?[{,}", ACTIVE)
DEACTIVATE = str.maketrans(ACTIVE, "*?[{,}")
ARITHMETIC_OPERATORS = ' \t\n+-*/%<>=!&|^~?:,;()#."'


class Expander(Shell):
    def __init__(self, cwd: str) -> None:
        super().__init__(cwd)
        self.typed: list[tuple[list[str], Word]] = []  # the command's words, each after what it became

    def substitute(self, body: Node) -> str:
        """Judge the commands of a substitution, and give what is known of their output."""
        raise NotImplementedError

    def fields(self, word: Word) -> list[str]:
        """The arguments that a word becomes."""
        pieces = []
        for part in self._with_home(word.parts):
            value = self._expand(part)
            if isinstance(part, Text):
                value = value if part.quoted else value.translate(ACTIVATE)
            elif not part.quoted and values.may_split(value):
                # Keep the directory, so that a write there is still seen.
                value = (value.partition(" ")[0] if "/" in value else "") + WORDS
            elif not part.quoted and not values.is_literal(value):
                value += MANY
            pieces.append(value)
        joined = "".join(pieces)
        if joined.isascii():
            return [joined] if joined or any(part.quoted for part in word.parts) else []
        return [self._glob(field) for field in self._alternatives(joined) if field]

    def spelled(self, words: list[str]) -> list[str]:
        waiting = [(fields[0], word) for fields, word in self.typed if len(fields) == 1]
        found = []
        for value in reversed(words):
            self.budget.spend(0 if values.is_literal(value) else len(waiting))
            same = [] if values.is_literal(value) else [each for each in waiting if each[0] == value]
            if same:
                waiting.remove(same[-1])
            found.append((same and self._inherited(same[-1][1].parts)) or value)
        return found[::-1]

    def _inherited(self, parts: list[Part]) -> str:
        """The text of parts that need nothing but variables, or ""."""
        pieces = []
        for part in parts:
            if isinstance(part, Text):
                pieces.append(part.text)
            elif isinstance(part, Parameter) and part.operator in ("", "-", ":-"):
                value = self.variables.get(part.name, os.environ.get(part.name))
                value = value or (self._inherited(part.inner) if part.operator else "")
                pieces.append(value if value and (part.quoted or not values.may_split(value)) else TEXT)
            else:
                return ""
        return whole if values.is_literal(whole := "".join(pieces)) else ""

    def string(self, parts: list[Part]) -> str:
        """The text of an assignment or a heredoc, which is neither split nor matched against files."""
        return "".join(map(self._expand, self._with_home(parts))).replace(WORDS, TEXT).replace(MANY, "")

    def _with_home(self, parts: list[Part]) -> list[Part]:
        first = parts[0] if parts else None
        if not isinstance(first, Text) or first.quoted or "~" not in first.text:
            return parts
        before, _, after = first.text.partition("~")
        user, slash, rest = after.partition("/")
        if (before and not (before.endswith("=") and is_name(before[:-1]))) or (not slash and parts[1:]):
            return parts
        home = os.path.expanduser("~" + user) if is_name(user) else "/" + NAME if user else self.value("HOME")
        return [Text(before + home, quoted=True), Text(slash + rest, quoted=False), *parts[1:]]

    def _expand(self, part: Part) -> str:
        if isinstance(part, Text):
            self.budget.spend(1, len(part.text) // 50)
            return part.text
        self.budget.spend()
        if isinstance(part, Substitution):
            output = self.substitute(part.body)
            return PIPE if part.piped else output
        if isinstance(part, Parameter):
            return self._parameter(part)
        if isinstance(part, Arithmetic):
            self._arithmetic(part.expression)
            return NUMBER
        if isinstance(part, Array):
            for item in part.items:
                self.fields(item)
            return TEXT
        assert isinstance(part, Opaque)
        self.doubt("this syntax can run code, or differs between shells", part.source)
        return WORDS

    def _parameter(self, part: Parameter) -> str:
        since = len(self.history)
        self.string(part.inner)
        self.blur(since)
        self.picks = self.picks | self.picked.get(part.name, {})
        if part.operator in ("=", ":="):
            self.assign(part.name, TEXT)
        if part.operator == "length" or part.name == "PIPESTATUS":
            return NUMBER
        if part.name == "@":
            return WORDS
        value = self.value(part.name)
        self.budget.spend(0, len(value))
        if part.operator == "%" and not values.hides_option(value) and not value.startswith("-"):
            return NAME if values.may_split(value) else TOKEN  # the operator trims only the end of the value
        return TEXT if part.operator else value

    def _arithmetic(self, expression: Word) -> None:
        """Shells evaluate a variable's text as arithmetic too, and a subscript there can run commands."""
        text = values.with_digits(self.string(expression.parts))
        self.budget.spend(len(text) // 4)
        terms = text.translate(dict.fromkeys(map(ord, ARITHMETIC_OPERATORS), " ")).split(" ")
        comparisons = sum(map(text.replace("<<", "").replace(">>", "").count, ("==", "==", "!=", "<=", ">=")))
        assigns = text.count("=") > comparisons or "++" in text or "--" in text
        if text.count('"') % 2:
            terms = [text]  # the shell finds its end elsewhere
        for term in filter(None, terms):
            if term[0].isdecimal() and not term.strip(NAME_CHARACTERS):
                continue
            inherited = TEXT if term == term.upper() or term in table.SHELL_FILLED_VARIABLES else ""
            known = self.variables.get(term, table.KNOWN_VARIABLES.get(term, inherited))
            if not (is_name(term) and values.is_number(known)):
                self.doubt("arithmetic on computed text can run commands", expression.source)
                return
            if assigns:
                self.assign(term, NUMBER)

    def _alternatives(self, field: str) -> list[str]:
        """Brace expansion."""
        done: list[str] = []
        waiting = [field]
        while waiting:
            field = waiting.pop()
            start = field.find(OPEN)
            if start < 0:
                done.append(field)
                continue
            self.budget.spend(1, len(field) * 4)
            choices, end = _braces(field, start)
            if choices is None:
                waiting.append(field.replace(OPEN, "{", 1))
            elif len(done) + len(waiting) + len(choices) > MOST_ALTERNATIVES:
                return [*done, field[:start] + WORDS]
            else:
                waiting += [field[:start] + choice + field[end + 1 :] for choice in reversed(choices)]
        return done

    def _glob(self, field: str) -> str:
        wildcards = (STAR, QUERY, BRACKET) if "]" in field else (STAR, QUERY)
        first = min((field.index(wildcard) for wildcard in wildcards if wildcard in field), default=None)
        if first is None:
            return field.translate(DEACTIVATE)
        prefix = field[:first].translate(DEACTIVATE)
        if WORDS in field:
            return prefix + WORDS
        # A match is an option only if some file here has a name like one.
        value = prefix + (WORDS if not prefix and self.may_hold("-") else NAME + MANY)
        self.globs.setdefault(value, []).append(field.translate(DEACTIVATE))
        return value


def _braces(field: str, start: int) -> tuple[list[str] | None, int]:
    """The choices between the brace at `start` and its partner, and where that is."""
    depth = 0
    cuts = [start]
    for at in range(start, len(field)):
        depth += (field[at] == OPEN) - (field[at] == CLOSE)
        if depth == 0:
            pieces = [field[left + 1 : right] for left, right in zip(cuts, [*cuts[1:], at], strict=True)]
            if (
                len(pieces) == 1
                and COMMA in field[at:]
                and CLOSE in field[at + 1 :]
                and OPEN not in field[at:]
            ):
                return [WORDS], len(field)  # bash looks on for a later partner, and zsh does not
            return pieces if len(pieces) > 1 else _sequence(pieces[0]), at
        if depth == 1 and field[at] == COMMA:
            cuts.append(at)
    return None, start


def _sequence(inside: str) -> list[str] | None:
    low, dots, high = inside.partition("..")
    if not dots:
        return None
    if not (low.isdecimal() and high.isdecimal()):
        return [TOKEN + MANY if low.isalnum() and high.isalnum() else WORDS]
    short = len(inside) < 8 and 0 <= int(high) - int(low) < 10 and str(int(low)) == low and high[0] != "0"
    return [str(number) for number in range(int(low), int(high) + 1)] if short else [NUMBER + MANY]
