"""Follows a command line in the order that the shell would, through every branch."""

import os

from treeward.errors import TreewardError
from treeward.guard.shell import acts, table
from treeward.guard.shell.classification import UNKNOWN
from treeward.guard.shell.effects import builtins, calls, outputs, treeward_calls, values
from treeward.guard.shell.effects.expand import Expander
from treeward.guard.shell.effects.state import Picker, Place, Shell
from treeward.guard.shell.effects.values import MANY, TEXT, WORDS
from treeward.guard.shell.syntax.cursor import is_name
from treeward.guard.shell.syntax.limits import MAX_CHARACTERS
from treeward.guard.shell.syntax.nodes import (
    Branches,
    Broken,
    Chain,
    Expansions,
    Function,
    Group,
    Loop,
    Node,
    Pipeline,
    Redirect,
    Redirected,
    Simple,
    Subshell,
    Text,
    Word,
)
from treeward.guard.shell.syntax.parser import Parser

MOST_UNROLLED = 8
DEFINED = "-defined"  # like an option, so that blurring it with anything else gives TEXT


def walk(command: str, cwd: str) -> Shell:
    if len(command) > MAX_CHARACTERS:
        raise TreewardError(f"The command is longer than {MAX_CHARACTERS:,} characters. Split it up.")
    try:
        valid = b"\0" not in os.fsencode(command)
    except UnicodeEncodeError:
        valid = False
    if not valid:
        raise TreewardError("The command holds a NUL or a character that no shell can be given.")
    walker = Walker(cwd)
    try:
        walker.run_script(command)
    except RecursionError:  # the limit on depth leaves room, unless the caller's own stack is deep
        raise TreewardError("The command is nested too deeply. Simplify it.") from None
    return walker


class Walker(Expander):
    def __init__(self, cwd: str) -> None:
        super().__init__(cwd)
        self.functions: dict[str, list[Node]] = {}
        self.calling: list[Node] = []  # the bodies that are being walked
        self.loops = 0
        self.printed = TEXT  # what is known of the last simple command's output
        self.prints: dict[Picker, None] = {}  # the pickers whose output has gone to standard output
        self.captured = 0  # above 0 where that output goes to a pipe or a substitution
        self.saved_to: str | None = None  # the file that standard output was last sent to

    def run_command(self, argv: list[str]) -> None:
        calls.judge(self, argv)

    def run_script(self, text: str, portable: bool = False) -> None:
        if not values.is_literal(text := values.with_digits(text)):
            self.runs(UNKNOWN, "the shell code that it runs is computed")
        source = self.source
        with self.budget:
            self.walk(Parser(text, self.budget, portable).script())
        self.source = source

    def substitute(self, body: Node) -> str:
        source, picks, prints, self.prints = self.source, self.picks, self.prints, {}
        self.captured += 1
        with self.budget, self.subshell():
            self.walk(body)
        self.captured -= 1
        self.source, self.picks, self.prints = source, picks | self.prints, prints
        last = body.nodes[0] if isinstance(body, Group) and len(body.nodes) == 1 else None
        last = last.nodes[-1] if isinstance(last, Pipeline) else last
        return self.printed if isinstance(last, Simple) else TEXT

    def walk(self, node: Node) -> None:
        self.budget.spend()
        match node:
            case Simple():
                self._simple(node)
            case Chain():
                self._chain(node)
            case Pipeline():
                self._pipeline(node)
            case Subshell():
                with self.subshell():
                    self.walk(node.nodes[0])
            case Branches():
                self._branches(node.nodes)
            case Group():
                for child in node.nodes:
                    self.walk(child)
            case Loop():
                self._loop(node)
            case Redirected():
                upstream = self.upstream
                self._redirect(node.redirects)
                self.walk(node.body)
                self.upstream = upstream
            case Expansions():
                for word in node.words:
                    self.source = word.source
                    self.string(word.parts)
            case Function():
                self._define(node)
            case Broken():
                self.source = node.source
                self.runs(UNKNOWN, "it could not be parsed")
                treeward_calls.search(self, node.source.replace(";", " ").split())

    def _chain(self, chain: Chain) -> None:
        self.walk(chain.first)
        start = since = len(self.history)
        for operator, node in chain.rest:
            if operator == "&&":
                self.walk(node)
                continue
            self.blur(since)
            since, place = len(self.history), self.place
            self._alternative(node)
            self.place = place  # assume that the left side succeeded
        self.blur(start)

    def _alternative(self, node: Node) -> None:
        since = len(self.history)
        self.perhaps += 1
        self.walk(node)
        self.perhaps -= 1
        self.blur(since)

    def _pipeline(self, pipeline: Pipeline) -> None:
        piped, upstream, prints, reads_names = None, self.upstream, self.prints, self.reads_names
        for node in pipeline.nodes[:-1]:
            self.prints = {}
            self.captured += 1
            with self.subshell():
                piped = self._stage(node, piped)
            self.captured -= 1
            self.upstream = self.prints
            self.reads_names = isinstance(node, Simple) and self.printed == values.TOKEN
        self.prints = prints
        # zsh runs the last command in the shell itself, and bash does not.
        since, place = len(self.history), self.place
        self._stage(pipeline.nodes[-1], piped)
        self.blur(since)
        self.place, self.upstream, self.reads_names = place, upstream, reads_names

    def _stage(self, node: Node, piped: str | None) -> str | None:
        if isinstance(node, Simple):
            return self._simple(node, piped)
        self.walk(node)
        return None

    def _branches(self, nodes: list[Node]) -> None:
        start, moved = self.place, False
        for node in nodes:
            self._alternative(node)
            moved = moved or self.place.path != start.path
            self.place = start
        if moved:
            self.place = Place(None)

    def _loop(self, loop: Loop) -> None:
        self.source, self.picks = f"for {loop.variable}", {}
        items = [field for word in loop.values for field in self.fields(word)]
        self.picked[loop.variable] = self.picks
        items = [TEXT if WORDS in item else item.replace(MANY, "") for item in items] or [TEXT]
        if len(items) > MOST_UNROLLED or self.loops > 1:
            items = [values.either(items)]
        self.loops += 1
        start, before = self.place, None
        # Each pass of a loop sees the last one's assignments, so repeat until nothing changes.
        while before != self.variables:
            self.budget.spend(len(self.variables))
            before = dict(self.variables)
            for item in items:
                since = len(self.history)
                if loop.variable:
                    self.source = f"for {loop.variable}"
                    self.assign(loop.variable, item)
                self.walk(loop.body)
                self.blur(since)
                if self.place.path != start.path:
                    self.change_directory(TEXT)
            if len(self.history) == since + bool(loop.variable):
                break
        self.loops -= 1

    def _define(self, function: Function) -> None:
        name = function.name
        if name in table.SHELL_HOOKS or name.startswith("TRAP") or not is_name(name.replace("-", "_")):
            self.doubt("the shell may call this function by itself", name + "()")
        if function.body not in self.functions.setdefault(name, []):
            self.functions[name].append(function.body)
        self.remember(name + "()", DEFINED)
        # The body is judged even if no call is seen, but where it writes is known only at a call.
        found = self.findings
        kept = (found.targets, found.removals, found.acts)
        found.targets, found.removals, found.acts = {}, {}, []
        with self.subshell():
            self._call_function(name)
        found.targets, found.removals, found.acts = kept

    def _call_function(self, name: str) -> None:
        since, source = len(self.history), self.source
        with self.budget:
            for body in list(self.functions[name]):
                if body in self.calling:
                    self.doubt("the function calls itself")
                    continue
                self.calling.append(body)
                self.walk(body)
                self.calling.pop()
                self.blur(since)
        self.source = source

    def _simple(self, command: Simple, piped: str | None = None) -> str | None:
        """Gives the text that the command passes down a pipe, where that is plain to see."""
        self.source, self.globs, self.picks = command.source, {}, {}
        count = next((at for at, word in enumerate(command.words) if not _assigned(word)), len(command.words))
        declares = count < len(command.words) and command.words[count].source in builtins.DECLARATIONS
        typed = [
            ([self._assignment(word)] if declares and _assigned(word) else self.fields(word), word)
            for word in command.words[count:]
        ]
        argv, upstream = [field for fields, _ in typed for field in fields], self.upstream
        fed = self._redirect(command.redirects)
        since = len(self.history)
        for word in command.words[:count]:
            name, _, value = self._assignment(word).partition("=")
            if name == "IFS" and argv[:1] == ["read"]:
                continue
            if name.endswith("+"):
                name, value = name[:-1], self.value(name[:-1]) + value
            self.assign(name, value, exported=bool(argv))
        self.input, self.typed = piped if fed is None else fed, typed
        diverted = [
            each for each in command.redirects if each.operator[0] != "<" and each.descriptor in ("", "1")
        ]
        if not diverted and (argv or not command.words):
            self._pass_on(argv or ["cat"])  # as in $(< file)
        elif (
            argv == ["cat"] and self.input and [each.operator for each in diverted] == [">"] and self.saved_to
        ):
            self.written[self.saved_to] = self.input  # it may be a script that is run next
        prefixed = self.history[since:]
        printed = self._call(argv) if argv else TEXT
        self.upstream = upstream
        if argv:
            for name, old in prefixed:
                self.remember(name, TEXT if old is None else values.either([old, self.variables[name]]))
        # With its errors mixed in, the output could be anything.
        self.printed = TEXT if any("&" in each.operator for each in command.redirects) else printed
        if argv[:1] in (["echo"], ["printf"]):
            return " ".join(argv[1:])
        return self.input if argv == ["cat"] else None

    def _assignment(self, word: Word) -> str:
        picks, self.picks = self.picks, {}
        text = self.string(word.parts)
        name = text.partition("=")[0]
        earlier = self.picked.get(name.rstrip("+"), {}) if self.perhaps or name.endswith("+") else {}
        self.picked[name.rstrip("+")], self.picks = earlier | self.picks, picks
        return text

    def _pass_on(self, argv: list[str]) -> None:
        """Follow the output of pickers, so that a later kill can be told what it was given."""
        argv = argv[1:] if argv[0] in ("sudo", "command") and argv[1:] else argv
        name = os.path.basename(argv[0])
        self.budget.spend(len(self.upstream) + len(self.prints))
        if name in acts.PICKERS:
            self.prints = self.prints | self.picks | {((name, *self.spelled(argv[1:])),): None}
        elif name in ("echo", "printf"):
            self.prints = self.prints | self.picks
        elif self.upstream and name != "read":
            stage = (name, *self.spelled(argv[1:]))
            self.prints = self.prints | {(*picker, stage): None for picker in self.upstream}
        elif self.captured and name in acts.FILTERS and argv[1:]:
            self.prints = self.prints | self.from_file([name, *argv[1:]])

    def _call(self, argv: list[str]) -> str:
        defined = self.variables.get(argv[0] + "()")
        if defined is not None:
            self._call_function(argv[0])
        if defined != DEFINED:
            calls.judge(self, argv)
        return outputs.printed_by(self, argv) if defined is None else TEXT

    def _redirect(self, redirects: list[Redirect]) -> str | None:
        """Judge redirections, and give the text that they feed to the command."""
        fed, picks, self.picks = None, self.picks, {}
        for redirect in redirects:
            operator = redirect.operator
            self.reads_names &= not (operator.startswith("<") or redirect.descriptor == "0")
            if operator.startswith("<<"):
                fed = self.string(redirect.word.parts)
                continue
            for path in self.fields(redirect.word):
                duplicates = operator.endswith("&") and (path == "-" or path.removesuffix("-").isdecimal())
                if operator == "<":
                    self.picks = self.picks | self.from_file(["cat", path])
                if operator in ("<", "<&") or duplicates:
                    # /dev/stdout would reopen, for writing, a file that was put there for reading.
                    onto_output = int(redirect.descriptor[-9:] or operator == ">&") in (1, 2)
                    if onto_output and not (duplicates and path in ("1", "2", "-")):
                        self.doubt("it sends output to another descriptor", redirect.source)
                    elif path.startswith(("/dev/tcp/", "/dev/udp/")):
                        self.doubt("it opens a connection", redirect.source)
                else:
                    self.output(path, "it redirects output to a file", redirect.source)
                    if redirect.descriptor in ("", "1"):
                        self.saved_to = self.absolute(path)
        self.upstream, self.picks = self.picks or self.upstream, picks
        return fed


def _assigned(word: Word) -> bool:
    first = word.parts[0] if word.parts else None
    if not isinstance(first, Text) or first.quoted:
        return False
    name, equals, _ = first.text.partition("=")
    return bool(equals) and is_name(name.removesuffix("+"))
