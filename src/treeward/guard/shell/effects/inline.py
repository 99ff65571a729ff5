"""The paths that a program is seen to change, where the command line shows its code.

A path counts only if it reaches a function that writes there, so a program may read anywhere.
"""

import os
import re
from itertools import product

from treeward.guard.shell.effects import values
from treeward.guard.shell.effects.rules import Arguments
from treeward.guard.shell.effects.state import Findings, Shell
from treeward.guard.shell.effects.values import TEXT
from treeward.guard.shell.syntax.inline import Brackets, Item, String, parse
from treeward.guard.shell.table import inline as table

Value = list[str]  # the strings that an expression may be, or that a list holds

_MOST_VALUES = 32
_SEPARATORS = (",", ";", ":", "\n")
_FILLER = ("new", "await", "const", "let", "var", "my")
_WRITING_MODE = r"[rbt]*[wax+][rwaxbt+]*([:|]\w*)?"


def note(shell: Shell, language: str, words: list[str]) -> None:
    rule, options = table.OPTIONS[language]
    arguments = Arguments(rule, words)
    code, argv = "\n".join(arguments.values(*options)), arguments.operands
    if language == "javascript" and argv[:1] == ["eval"]:  # as Deno has it
        code, argv = "".join(argv[1:2]), argv[2:]
    if code:
        argv = ["", *argv]
    elif not arguments.values("-m"):
        script = argv[0] if argv else "-"
        code = (shell.input if script == "-" else shell.written.get(shell.absolute(script) or "")) or ""
        argv = ["", *argv] if language == "javascript" else argv
    if code:
        with shell.subshell():
            _Program(shell, language, argv).sequence(parse(code, language), binds=True)


class _Program:
    """Follows strings through variables and joins, in the order of the text. It knows no scope or branch."""

    def __init__(self, shell: Shell, language: str, argv: list[str]) -> None:
        self._shell, self._language, self._argv = shell, language, argv
        self._variables: dict[str, Value] = {}

    def sequence(self, items: list[Item], *, binds: bool) -> tuple[list[Value], dict[str, Value]]:
        """Statements, or the arguments of a call. Gives the values without a name, and those with one."""
        plain: list[Value] = []
        named: dict[str, Value] = {}
        key, part = "", list[Item]()
        for item in (*items, ";"):
            if item not in _SEPARATORS:
                part += [] if item in _FILLER else [item]
                continue
            match part:
                case [str(name)] if item == ":":
                    key, part = name, []
                    continue
                case [str(name), "=", *rest]:
                    (self._variables if binds else named)[name] = self._expression(rest)
                case ["for", str(name), "in", *rest] | [str(name), "of", *rest]:
                    self._variables[name] = self._expression(rest)
                case ["def" | "function", _, Brackets(items=parameters), *rest]:
                    self._variables = {k: v for k, v in self._variables.items() if k not in parameters}
                    self._expression(rest)
                case [Brackets(opening="{", items=inner)]:
                    named |= self.sequence(inner, binds=True)[1]
                case [_, *_] if key:
                    named[key] = self._expression(part)
                case [_, *_]:
                    plain.append(self._expression(part))
            key, part = "", []
        return plain, named

    def _expression(self, items: list[Item]) -> Value:
        value, at = self._chain(items, 0)
        while at < len(items):
            joins = items[at] in ("/", "+", ".")
            following, end = self._chain(items, at + joins)
            value, at = _joined([value, following], "/" * (items[at] == "/")) if joins else [TEXT], end
        return value

    def _chain(self, items: list[Item], at: int) -> tuple[Value, int]:
        """One operand with the attributes and calls that follow it, and where it ends."""
        value, owner, receiver, name = [TEXT], "", [TEXT], ""
        match items[at : at + 1]:
            case [String(pieces=pieces)]:
                value = self._string(pieces)
            case [Brackets(opening=opening, items=inner)]:
                found = [each for one in self.sequence(inner, binds=opening == "{")[0] for each in one]
                value = found[:_MOST_VALUES] if found and opening != "{" else value
            case [str(word)] if word.lstrip("$").isidentifier():
                name, value = word, self._variables.get(word, value)
            case [str(word)]:
                return [word if word.isdecimal() else TEXT], at + 1
        at += 1
        while True:
            match items[at : at + 2]:
                case [".", str(attribute)] if attribute.isidentifier():
                    owner, receiver, name, at = name, value, attribute, at + 2
                    value = self._attribute(owner, receiver, name)
                case [Brackets(opening="(", items=inner), *_]:
                    given, named = self.sequence(inner, binds=False)
                    value = self._call(owner, receiver, name, given, named)
                    # As in require("fs").remove(...)
                    name = given[0][0].removeprefix("node:") if name == "require" and given else ""
                    owner, at = "", at + 1
                case [Brackets(opening="[", items=inner), *_]:
                    value, at = self._element(name, self._expression(inner)[0]), at + 1
                case _:
                    return value, at

    def _string(self, pieces: list[str]) -> Value:
        first = self._shell.value("HOME") + pieces[0][1:] if pieces[0].startswith("~/") else pieces[0]
        rest = (
            self._variables.get(each, [TEXT]) if at % 2 else [each] for at, each in enumerate(pieces[1:], 1)
        )
        return _joined([[first], *rest], "")

    def _attribute(self, owner: str, receiver: Value, name: str) -> Value:
        if owner == "env":
            return [self._shell.value(name)]
        return list(map(os.path.dirname, receiver)) if name == "parent" else [TEXT]

    def _element(self, name: str, index: str) -> Value:
        if name in ("environ", "env", "ENV"):
            return [self._shell.value(index)]
        if name.lstrip("$").lower() == "argv" and index.isdecimal() and len(index) < 4:
            return self._argv[int(index) + ("ARGV" in name) :][:1] or [TEXT]
        return [TEXT]

    def _call(
        self, owner: str, receiver: Value, name: str, given: list[Value], named: dict[str, Value]
    ) -> Value:
        names = {name, name.removesuffix("Sync"), f"{owner}.{name.removesuffix('Sync')}"}
        self._note_changes(names, receiver, given, named)
        on_path = receiver != [TEXT]
        if names & table.RUN and given:
            self._run(given, named)
        elif name == "chdir" and given:
            self._shell.change_directory(given[0][0])
        elif names & table.HOME:
            return [self._shell.value("HOME")]
        elif name == "getenv" and given:
            return [self._shell.value(given[0][0])]
        elif names & table.LIST:
            return _joined([receiver, [TEXT]], "/") if on_path else next(iter(given), [TEXT])
        elif on_path and name in ("joinpath", "with_name", "with_suffix"):
            return _joined([receiver, *given], "/") if name == "joinpath" else receiver
        elif names & table.JOIN and given and not on_path:
            return _joined(given, "/")
        elif names & table.SAME:
            return next(iter(given), receiver)
        elif name == "dirname" and given:
            return list(map(os.path.dirname, given[0]))
        return [TEXT]

    def _note_changes(
        self, names: set[str], receiver: Value, given: list[Value], named: dict[str, Value]
    ) -> None:
        first, second, *_ = *given, list[str](), list[str]()
        written, removed = list[str](), list[str]()
        if names & table.OPEN:
            written = _opened_to_write([receiver, *given] if receiver != [TEXT] else given, named)
        elif receiver != [TEXT] and names & (table.WRITE_OWN | table.REMOVE_OWN):
            written, removed = (receiver, []) if names & table.WRITE_OWN else (first, receiver)
        elif names & table.WRITE_FIRST:
            written = first
        elif names & table.WRITE_SECOND:
            written = named.get("dst", second)
        elif names & table.REMOVE_FIRST:
            removed = first
        elif names & table.MOVE:
            written, removed = second, first
        elif "save" in names:
            written = [*first, *second]
        elif names & {"os.kill", "process.kill"} and "".join(first).isdecimal() and second != ["0"]:
            self._run([["kill", *first]], {})
        for path in written:
            self._shell.target(path)
        for path in removed:
            self._shell.target(path, follow=False)
            self._shell.removal(path)

    def _run(self, given: list[Value], named: dict[str, Value]) -> None:
        """The program's effect stays unknown, but what its commands change is noted."""
        shell, argv = self._shell, [word for each in given for word in each]
        outer, shell.findings = shell.findings, Findings()
        with shell.budget, shell.subshell():
            for directory in named.get("cwd", ())[:1]:
                shell.change_directory(directory)
            if " " in argv[0]:
                shell.run_script(argv[0])
            elif values.is_literal(argv[0]):
                shell.run_command(argv)
        outer.adopt(shell.findings)
        shell.findings = outer


def _opened_to_write(given: list[Value], named: dict[str, Value]) -> Value:
    path, *rest = given or [[]]
    mode = named.get("mode", rest[0] if rest else [""])[0]
    if mode.startswith((">", "+")) and mode != "+":  # Perl's, which comes after the handle
        return rest[1] if rest[1:] else [mode.lstrip("+<> ")]
    return path if re.fullmatch(_WRITING_MODE, mode) else []


def _joined(parts: list[Value], between: str) -> Value:
    value = parts[0]
    for part in parts[1:]:
        pairs = list(product(value, part))[:_MOST_VALUES]
        value = [
            right if between and right.startswith("/") else (left + between + right)[:4096]
            for left, right in pairs
        ]
    return value
