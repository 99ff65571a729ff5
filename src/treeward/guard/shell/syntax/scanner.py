"""Reads words: quoting, expansions and substitutions."""

from treeward.guard.shell.syntax.cursor import NAME_CHARACTERS, Cursor, is_name
from treeward.guard.shell.syntax.limits import Budget
from treeward.guard.shell.syntax.nodes import (
    Arithmetic,
    Array,
    Node,
    Opaque,
    Parameter,
    Part,
    Substitution,
    Text,
    Unparsable,
    Word,
)

WORD_ENDS = " \t\n;&|<>()"
SPECIAL_PARAMETERS = "@*#?$!-0123456789"
PARAMETER_OPERATORS = (":-", ":+", ":?", ":=", "-", "+", "?", "=", "#", "%", "/", "^", ",")
ANSI_ESCAPES = dict(zip("abefnrtv\\'\"", "\a\b\x1b\f\n\r\t\v\\'\"", strict=True))


class Scanner(Cursor):
    """With `portable`, the text is for `sh`, which may or may not have bash's extensions."""

    def __init__(self, text: str, budget: Budget, portable: bool = False) -> None:
        super().__init__(text, budget)
        self.portable = portable

    def parenthesized(self) -> Node:
        """The commands from here to the closing parenthesis."""
        raise NotImplementedError

    def script(self) -> Node:
        """The commands from here to the end."""
        raise NotImplementedError

    def skip_blanks(self) -> None:
        """Skip spaces, joined lines and a comment, up to the end of the line."""
        if not self.sees((" ", "\t", "\\\n", "#")):
            return
        self.take_while(" \t")
        while self.take("\\\n"):
            self.budget.spend()
            self.take_while(" \t")
        if self.sees("#"):
            self.take_until("\n")

    def at_word(self) -> bool:
        return self.text[self.at : self.at + 1] not in WORD_ENDS or self.sees(("<(", ">("))

    def word(self) -> Word:
        if not self.at_word():
            raise Unparsable
        self.budget.spend(2)
        start = self.at
        parts = self.parts(WORD_ENDS, quoted=False)
        while True:
            if self.take("<(", ">("):
                parts.append(Substitution(self.parenthesized(), quoted=True, piped=True))
            elif not self.sees("("):
                return Word(parts, self.text[start : self.at])
            elif len(parts) == 1 and _opens_array(self.text[start : self.at]):
                parts.append(self._array())
            elif self.sees(("()", "( )")):
                return Word(parts, self.text[start : self.at])
            else:  # an extended pattern, or one of zsh's glob qualifiers, which can run code
                self.expect("(")
                parts += [
                    *self.balanced("(", ")").parts,
                    Opaque(self.text[start : min(self.at, start + 200)]),
                ]
            parts += self.parts(WORD_ENDS, quoted=False)

    def parts(self, ends: str, quoted: bool) -> list[Part]:
        """Read up to one of `ends` that is not itself quoted, or to the end of the text."""
        parts: list[Part] = []
        stops = ends + ("\\$`" if quoted else "\\$`'\"")
        while True:
            self.budget.spend()
            if text := self.take_until(stops):
                parts.append(Text(text, quoted))
            character = self.text[self.at : self.at + 1]
            if character in ends:
                return parts
            self.at += 1
            if character == "\\":
                parts += self._escape(quoted, ends)
            elif character == "$":
                parts += self._dollar(quoted)
            elif character == "`":
                parts.append(self._backticks(quoted, in_string='"' in ends))
            elif character == '"':
                parts += self._string()
            else:
                parts.append(Text(self.take_until("'"), quoted=True))
                self.expect("'")

    def balanced(self, opening: str, closing: str) -> Word:
        """Read past the `closing` that matches an `opening` just taken. Quotes hide nothing here."""
        start, depth = self.at, 1
        parts: list[Part] = []
        while True:
            parts += self.parts(opening + closing + "'\"", quoted=True)
            mark = self.take(opening, closing, "'", '"')
            if not mark:
                raise Unparsable
            depth += (mark == opening) - (mark == closing)
            if not depth:
                return Word(parts, self.text[start : self.at - 1])
            parts.append(Text(mark, quoted=True))

    def arithmetic(self) -> Word | None:
        """Read `((...))`, unless these are two parentheses that close apart."""
        start = self.at
        if not self.take("(("):
            return None
        with self.budget:
            expression = self.balanced("(", ")")
        if self.take(")"):
            return Word([Arithmetic(expression)], self.text[start : self.at])
        self.at = start
        return None

    def _string(self) -> list[Part]:
        parts = self.parts('"', quoted=True)
        self.expect('"')
        return parts or [Text("", quoted=True)]

    def _escape(self, quoted: bool, ends: str) -> list[Part]:
        character = self.text[self.at : self.at + 1]
        if not character or (quoted and character not in "$`\\\n" + ends):
            return [Text("\\", quoted=True)]
        self.at += 1
        return [] if character == "\n" else [Text(character, quoted=True)]

    def _array(self) -> Part:
        self.expect("(")
        items: list[Word] = []
        with self.budget:
            while True:
                self.skip_blanks()
                if self.take(")"):
                    return Array(items)
                if self.take("\n"):
                    self.budget.spend()
                    continue
                item = self.word()
                if item.source.startswith("["):  # a subscript is arithmetic
                    item.parts.append(Opaque(item.source))
                items.append(item)

    def _backticks(self, quoted: bool, in_string: bool) -> Part:
        body = [self.take_until("\\`")]
        while self.take("\\"):
            self.budget.spend()
            body += [self.take("$", "`", "\\", '"' if in_string else "$") or "\\", self.take_until("\\`")]
        self.expect("`")
        with self.budget:
            return Substitution(type(self)("".join(body), self.budget, self.portable).script(), quoted)

    def _dollar(self, quoted: bool) -> list[Part]:
        start = self.at - 1
        if self.sees("\\\n"):
            raise Unparsable
        if expression := self.arithmetic():
            return expression.parts
        if self.take("("):
            return [Substitution(self.parenthesized(), quoted)]
        with self.budget:
            if self.take("["):
                return [Arithmetic(self.balanced("[", "]"))]
            if self.take("{"):
                return [self._braced(start, quoted)]
        if not quoted and self.take("'"):
            return self._ansi_string(start)
        if not quoted and self.sees('"'):
            return [Parameter("", quoted=True, operator="translate")]
        if self.sees(("~", "=", "^")) and is_name(self.text[self.at + 1 : self.at + 2]):
            return [Opaque(self.text[start : self.at + 2])]  # zsh's flags for globbing and splitting
        name = self.take(*SPECIAL_PARAMETERS) or self.take_while(NAME_CHARACTERS)
        if not name:
            return [Text("$", quoted)]
        following = self.text[self.at : self.at + 3]
        if name == "$" and following.startswith(("{", "(", "[", "'")):
            return [Opaque(self.text[start : self.at + 1])]  # zsh starts an expansion at the second `$`
        if following.startswith("\\\n") and following[2:] in NAME_CHARACTERS + "[:":
            raise Unparsable
        # zsh reads a subscript or a modifier here, where bash reads plain text.
        modified = following[:1] == ":" and following[1:2] in tuple("aAceghlPqQrstu")
        if following.startswith("[") and is_name(name):
            subscript = self.text[self.at + 1 : self.at + 200].partition("]")[0]
            return [Parameter(name, quoted, "[", [Arithmetic(Word([Text(subscript, True)], subscript))])]
        return [Parameter(name, quoted, ":" if modified else "")]

    def _braced(self, start: int, quoted: bool) -> Part:
        length = not self.sees("#}") and self.take("#")
        name = self.take_while(NAME_CHARACTERS) or self.take(*SPECIAL_PARAMETERS)
        operator = ""
        inner: list[Part] = []
        if self.take("[@]", "[*]"):
            name, operator = "@", "["
        elif self.take("["):
            operator = "["
            inner.append(Arithmetic(self.balanced("[", "]")))
        understood = bool(name)
        if not self.take("}"):
            operator = self.take(*PARAMETER_OPERATORS, ":")
            operand_start = self.at
            operand = self.parts('}"', quoted) if quoted else self.parts("}", quoted)
            while quoted and self.take('"'):
                operand += [*self._string(), *self.parts('}"', quoted)]
            source = self.text[operand_start : self.at]
            self.expect("}")
            inner += [Arithmetic(Word(operand, source))] if operator == ":" else operand
            # Shells disagree on single quotes within double ones, and a bare `(` may start a command.
            texts = (part.text for part in operand if isinstance(part, Text) and part.quoted == quoted)
            understood = (
                name not in ("", "!")
                and bool(operator)
                and not any(("'" if quoted else "(") in t for t in texts)
            )
        if not understood:
            inner.append(Opaque(self.text[start : self.at]))
        return Parameter(name, quoted, "length" if length else operator, inner)

    def _ansi_string(self, start: int) -> list[Part]:
        parts: list[Part] = [Text(self.take_until("\\'"), quoted=True)]
        while self.take("\\"):
            self.budget.spend()
            escape = self.text[self.at : self.at + 1]
            self.at += len(escape)
            known = ANSI_ESCAPES.get(escape)
            parts.append(Text(known, quoted=True) if known else Parameter("", quoted=True, operator="escape"))
            parts.append(Text(self.take_until("\\'"), quoted=True))
        self.expect("'")
        return [*parts, Opaque(self.text[start : self.at])] if self.portable else parts


def _opens_array(text: str) -> bool:
    return text.endswith("=") and is_name(text[:-1].removesuffix("+"))
