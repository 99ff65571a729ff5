"""The parsed form of a command line. It keeps only what bears on effects."""

from __future__ import annotations


class Unparsable(Exception):
    """Text that is not valid, or that shells read in different ways."""


class Part:
    """A piece of a word."""

    quoted = False


class Word:
    def __init__(self, parts: list[Part], source: str) -> None:
        self.parts = parts
        self.source = source


class Text(Part):
    def __init__(self, text: str, quoted: bool) -> None:
        self.text = text
        self.quoted = quoted


class Parameter(Part):
    """`$name`, or `${name...}` with an operator and the parts that follow it."""

    def __init__(self, name: str, quoted: bool, operator: str = "", inner: list[Part] | None = None) -> None:
        self.name = name
        self.quoted = quoted
        self.operator = operator
        self.inner = inner or []


class Substitution(Part):
    """`$(...)` or backticks, or with `piped` a process substitution."""

    def __init__(self, body: Node, quoted: bool, piped: bool = False) -> None:
        self.body = body
        self.quoted = quoted
        self.piped = piped


class Arithmetic(Part):
    def __init__(self, expression: Word) -> None:
        self.expression = expression


class Array(Part):
    def __init__(self, items: list[Word]) -> None:
        self.items = items


class Opaque(Part):
    """An expansion that can run code which the text does not show."""

    def __init__(self, source: str) -> None:
        self.source = source


class Redirect:
    """For a heredoc, `word` is the body."""

    def __init__(self, descriptor: str, operator: str, word: Word, source: str) -> None:
        self.descriptor = descriptor
        self.operator = operator
        self.word = word
        self.source = source


class Node:
    """A command, simple or compound."""


class Simple(Node):
    def __init__(self, words: list[Word], redirects: list[Redirect], source: str) -> None:
        self.words = words
        self.redirects = redirects
        self.source = source


class Group(Node):
    """Commands that run one after another."""

    def __init__(self, nodes: list[Node]) -> None:
        self.nodes = nodes


class Pipeline(Group):
    pass


class Subshell(Group):
    pass


class Branches(Group):
    """Commands of which any may be skipped."""


class Chain(Node):
    """`first && a || b`, with each later command beside the operator before it."""

    def __init__(self, first: Node, rest: list[tuple[str, Node]]) -> None:
        self.first = first
        self.rest = rest


class Loop(Node):
    def __init__(self, body: Node, variable: str = "", values: list[Word] | None = None) -> None:
        self.body = body
        self.variable = variable
        self.values = values or []


class Function(Node):
    def __init__(self, name: str, body: Node) -> None:
        self.name = name
        self.body = body


class Redirected(Node):
    def __init__(self, body: Node, redirects: list[Redirect]) -> None:
        self.body = body
        self.redirects = redirects


class Expansions(Node):
    """Words that are expanded but not run, as in `[[ ]]`, `(( ))` and `case`."""

    def __init__(self, words: list[Word]) -> None:
        self.words = words


class Broken(Node):
    """The rest of a script, from the first command that could not be parsed."""

    def __init__(self, source: str) -> None:
        self.source = source
