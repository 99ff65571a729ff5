"""A position in text, for the parsers of shell code, sed and awk."""

from treeward.guard.shell.syntax.limits import Budget
from treeward.guard.shell.syntax.nodes import Unparsable

NAME_CHARACTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"


def is_name(text: str) -> bool:
    return text.isascii() and text.isidentifier()


class Cursor:
    def __init__(self, text: str, budget: Budget) -> None:
        self.text = text
        self.at = 0
        self.budget = budget

    def sees(self, text: str | tuple[str, ...]) -> bool:
        return self.text.startswith(text, self.at)

    def take(self, *choices: str) -> str:
        if self.text.startswith(choices, self.at):
            for choice in choices:
                if self.text.startswith(choice, self.at):
                    self.at += len(choice)
                    return choice
        return ""

    def expect(self, text: str) -> None:
        if not self.take(text):
            raise Unparsable

    def take_while(self, characters: str) -> str:
        start = self.at
        while self.at < len(self.text) and self.text[self.at] in characters:
            self.at += 1
        self.budget.spend(0, self.at - start)
        return self.text[start : self.at]

    def take_until(self, characters: str) -> str:
        text, start = self.text, self.at
        at, end = start, len(text)
        while at < end and text[at] not in characters:
            at += 1
        self.at = at
        self.budget.spend(0, at - start)
        return text[start:at]
