"""Finds what writes or runs commands in sed scripts and awk programs."""

from treeward.guard.shell.syntax.cursor import NAME_CHARACTERS, Cursor, is_name
from treeward.guard.shell.syntax.limits import Budget
from treeward.guard.shell.syntax.nodes import Unparsable

DIGITS = "0123456789"


class Script(Cursor):
    """After `scan`, `files` are the files that it writes and `doubt` says what else it may do."""

    def __init__(self, text: str, budget: Budget) -> None:
        super().__init__(text, budget)
        self.files: list[str] = []
        self.doubt = ""

    def scan(self) -> None:
        try:
            while self.at < len(self.text):
                self.budget.spend()
                self.step()
        except Unparsable:
            self.doubt = "could not be parsed"

    def step(self) -> None:
        raise NotImplementedError

    def next_character(self) -> str:
        if self.at >= len(self.text):
            raise Unparsable
        self.at += 1
        return self.text[self.at - 1]

    def delimited(self, end: str, pattern: bool = False) -> str:
        start = self.at
        while True:
            self.budget.spend()
            self.take_until(end + "\\[")
            character = self.next_character()
            if character == end:
                return self.text[start : self.at - 1]
            if character == "\\":
                self.next_character()
            elif pattern:
                self.bracket_expression()

    def bracket_expression(self) -> None:
        self.take("^")
        self.take("]")
        while not self.take("]"):
            self.budget.spend()
            if opening := self.take("[:", "[.", "[="):
                self.take_until(opening[1])
                self.expect(opening[1] + "]")
            else:
                self.bracket_member()

    def bracket_member(self) -> None:
        self.next_character()


class Sed(Script):
    def step(self) -> None:
        self.take_while(" \t\n;")
        self._address()
        if self.take(","):
            self._address()
        self.take_while(" \t!")
        if self.at >= len(self.text):
            return
        command = self.next_character()
        if command in "sy":
            self._substitution(pattern=command == "s")
        elif command in "wW":
            self.files.append(self.take_until("\n").strip())
        elif command == "e":
            self.doubt = "runs a command"
            self.take_until("\n")
        elif command in "aic":
            self.take_until("\\\n")
            while self.take("\\") and self.at < len(self.text):
                self.budget.spend()
                self.next_character()
                self.take_until("\\\n")
        elif command in "rR#":
            self.take_until("\n")
        elif command in ":btT":
            self.take_while(" \t")
            self.take_until(" \t\n;}")
        elif command in "qQl":
            self.take_while(" \t" + DIGITS)
        elif command not in "{}=dDgGhHnNpPxzF":
            raise Unparsable

    def _address(self) -> None:
        self.take_while(" \t")
        if opening := self.take("/", "\\"):
            self.delimited("/" if opening == "/" else self.next_character(), pattern=True)
            self.take_while("IM \t")
        else:
            self.take_while(DIGITS + "$+~ \t")

    def _substitution(self, pattern: bool) -> None:
        delimiter = self.next_character()
        if delimiter in "\\\n[":
            raise Unparsable
        self.delimited(delimiter, pattern)
        self.delimited(delimiter)
        if "e" in self.take_while("gpiImMe \t" + DIGITS):
            self.doubt = "runs a command"


class Awk(Script):
    # After these words a slash starts a pattern; after any other it divides.
    KEYWORDS = ("print", "printf", "return", "case", "else", "do", "in", "exit", "if", "while", "for")

    def __init__(self, text: str, budget: Budget) -> None:
        super().__init__(text, budget)
        self.last = ";"
        self.after_value = False
        self.parentheses: list[str] = []  # the token before each open one
        self.printing: int | None = None  # how many were open at the `print` that is being read

    def step(self) -> None:
        self.take_while(" \t\r")
        if self.at >= len(self.text) or self.take("\\\n"):
            return
        word = self.take_while(NAME_CHARACTERS + ".")
        token = word or self.take("||", "&&", ">=", ">>", "++", "--") or self.next_character()
        is_value = bool(word and word not in self.KEYWORDS) or token == "]"
        if token == "#":
            self.take_until("\n")
            return
        if token == "\n" and self.last in (",", "&&", "||", "?", ":"):
            return
        if token == "/" and self.last in ("++", "--", "length", "getline"):
            raise Unparsable  # awks disagree on whether this divides
        if token == '"' or (token == "/" and not self.after_value):
            self.delimited(token, pattern=token == "/")
            is_value = True
        elif token == "(":
            self.parentheses.append(self.last)
        elif token == ")":
            is_value = bool(self.parentheses) and self.parentheses.pop() not in ("if", "while", "for")
        else:
            self._effect(token)
        self.last, self.after_value = token, is_value

    def _effect(self, token: str) -> None:
        if token in ("|", "@") or token == "system" or (token.endswith("system") and not is_name(token)):
            self.doubt = "can run a command"
        elif token in ("print", "printf"):
            self.printing = len(self.parentheses)
        elif token in (";", "\n", "}") and self.printing == len(self.parentheses):
            self.printing = None
        elif token in (">", ">>") and self.printing == len(self.parentheses):
            self.take_while(" \t")
            start = self.at
            name = self.delimited('"') if self.take('"') else ""
            self.take_while(" \t")
            whole = self.at == len(self.text) or self.sees((";", "}", "\n"))
            self.files.append(name if whole else "")
            self.at = start

    def bracket_member(self) -> None:
        if self.next_character() == "\\":
            self.next_character()
