"""Reads commands, by the grammar that bash and zsh share.

tree-sitter-bash is no substitute: without reporting an error it takes commands for arguments or text, as
in the cases of tests/guard/shell/test_syntax.py.
"""

from treeward.guard.shell.syntax.cursor import is_name
from treeward.guard.shell.syntax.limits import Budget
from treeward.guard.shell.syntax.nodes import (
    Arithmetic,
    Branches,
    Broken,
    Chain,
    Expansions,
    Function,
    Group,
    Loop,
    Node,
    Opaque,
    Parameter,
    Pipeline,
    Redirect,
    Redirected,
    Simple,
    Subshell,
    Text,
    Unparsable,
    Word,
)
from treeward.guard.shell.syntax.scanner import WORD_ENDS, Scanner

CLOSERS = ("then", "elif", "else", "fi", "do", "done", "esac", "}")
OPENERS = ("{", "if", "while", "until", "for", "case", "function", "[[")
REDIRECTIONS = ("<<<", "<<-", "<<", "<>", "<&", "<", ">>", ">|", ">&", ">")
NUMERIC_TESTS = ("-eq", "-ne", "-lt", "-le", "-gt", "-ge")


class Parser(Scanner):
    def __init__(self, text: str, budget: Budget, portable: bool = False) -> None:
        super().__init__(text, budget, portable)
        self.heredocs: list[Redirect] = []  # those whose bodies start on the next line
        self.substitutions = 0

    def script(self) -> Node:
        """A shell runs the commands before a syntax error, so those are kept."""
        nodes: list[Node] = []
        start = 0
        try:
            self._skip_lines()
            while self.at < len(self.text):
                start = self.at
                nodes.append(self._statement())
        except Unparsable:
            nodes.append(Broken(self.text[start:]))
        return Group(nodes)

    def parenthesized(self) -> Node:
        outer, self.heredocs = self.heredocs, []
        self.substitutions += 1
        with self.budget:
            body = self._list()
        self.expect(")")
        if self.heredocs:
            raise Unparsable
        self.substitutions -= 1
        self.heredocs = outer
        return body

    def _sees_keyword(self, *keywords: str) -> str:
        if not self.sees(keywords):
            return ""
        for keyword in keywords:
            end = self.at + len(keyword)
            if self.sees(keyword) and self.text[end : end + 1] in WORD_ENDS:
                return keyword
        return ""

    def _keyword(self, *keywords: str) -> str:
        self.skip_blanks()
        return self.take(self._sees_keyword(*keywords))

    def _skip_lines(self) -> None:
        self.skip_blanks()
        while self.take("\n"):
            self.budget.spend()
            for redirect in self.heredocs:
                self._heredoc(redirect)
            self.heredocs = []
            self.skip_blanks()

    def _at_list_end(self) -> bool:
        return self.at >= len(self.text) or self.sees((")", ";;", ";&")) or bool(self._sees_keyword(*CLOSERS))

    def _list(self, *closers: str) -> Node:
        nodes = []
        self._skip_lines()
        while not self._at_list_end():
            nodes.append(self._statement())
        if closers and not self._keyword(*closers):
            raise Unparsable
        return Group(nodes)

    def _statement(self) -> Node:
        node = self._pipeline()
        rest = []
        while operator := self.take("&&", "||"):
            self._skip_lines()
            rest.append((operator, self._pipeline()))
        if rest:
            node = Chain(node, rest)
        if self.take("&"):
            node = Subshell([node])
        elif not (self._at_list_end() or self.sees("\n")):
            self.expect(";")
        self._skip_lines()
        return node

    def _pipeline(self) -> Node:
        while self._keyword("!") or self._time_keyword():
            self.budget.spend()
        nodes = [self._command()]
        while not self.sees("||") and self.take("|&", "|"):
            self._skip_lines()
            nodes.append(self._command())
        return Pipeline(nodes) if len(nodes) > 1 else nodes[0]

    def _time_keyword(self) -> bool:
        """`time` with options is left to be judged as the program of that name."""
        start = self.at
        if self._keyword("time"):
            self.skip_blanks()
            if (self.at_word() or self.sees("(")) and not self.sees(("-", "'", '"', "$", "\\", "`")):
                return True
        self.at = start
        return False

    def _command(self) -> Node:
        self.skip_blanks()
        if self._at_list_end():
            raise Unparsable
        if not (self.sees("(") or self._sees_keyword(*OPENERS)) or (self.portable and self.sees("[[")):
            return self._simple()
        with self.budget:
            node = self._compound()
        redirects = []
        while redirect := self._redirect():
            redirects.append(redirect)
        return Redirected(node, redirects) if redirects else node

    def _compound(self) -> Node:
        if not self.portable and (expression := self.arithmetic()):
            return Expansions([expression])
        if self.take("("):
            body = self._list()
            self.expect(")")
            return Subshell([body])
        match self._keyword(*OPENERS):
            case "{":
                return self._list("}")
            case "if":
                return self._if()
            case "for":
                return self._for()
            case "case":
                return self._case()
            case "[[":
                return self._test()
            case "function":
                self.skip_blanks()
                return self._function(self.word())
        return Loop(Group([self._list("do"), self._list("done")]))

    def _if(self) -> Node:
        condition = self._list("then")
        branches = [self._list()]
        while self._keyword("elif"):
            branches += [self._list("then"), self._list()]
        if self._keyword("else"):
            branches.append(self._list())
        if not self._keyword("fi"):
            raise Unparsable
        return Group([condition, Branches(branches)])

    def _for(self) -> Node:
        self.skip_blanks()
        if header := self.arithmetic():
            return Loop(Group([Expansions([header]), self._loop_body()]))
        variable = self.word().source
        if not is_name(variable):
            raise Unparsable
        self._skip_lines()
        values = [Word([Parameter("@", quoted=True)], '"$@"')]
        if self._keyword("in"):
            values = []
            self.skip_blanks()
            while self.at_word():
                values.append(self.word())
                self.skip_blanks()
        return Loop(self._loop_body(), variable, values)

    def _loop_body(self) -> Node:
        self.skip_blanks()
        self.take(";")
        self._skip_lines()
        if not self._keyword("do"):
            raise Unparsable
        return self._list("done")

    def _case(self) -> Node:
        self.skip_blanks()
        words = [self.word()]
        self._skip_lines()
        if not self._keyword("in"):
            raise Unparsable
        branches: list[Node] = []
        self._skip_lines()
        while not self._keyword("esac"):
            self.take("(")
            patterns: list[Word] = []
            while not patterns or self.take("|"):
                self.skip_blanks()
                patterns.append(self.word())
                self.skip_blanks()
            self.expect(")")
            branches += [Expansions(patterns), self._list()]
            if not (self.take(";;&", ";;", ";&") or self._sees_keyword("esac")):
                raise Unparsable
            self._skip_lines()
        return Group([Expansions(words), Branches(branches)])

    def _test(self) -> Node:
        words: list[Word] = []
        self._skip_lines()
        while not self._keyword("]]"):
            self.budget.spend()
            if words and words[-1].source == "=~":
                words.append(self._pattern())
            elif self.at_word() or not self.take("&&", "||", "(", ")", "<", ">"):
                words.append(self.word())
            self._skip_lines()
        sources = ["", *(word.source for word in words), ""]
        for before, word, after in zip(sources, words, sources[2:], strict=False):
            if before in NUMERIC_TESTS or after in NUMERIC_TESTS:
                word.parts = [Arithmetic(Word(word.parts, word.source))]
            elif before in ("-v", "-R") and not is_name(word.source):
                word.parts.append(Opaque(word.source))
        return Expansions(words)

    def _pattern(self) -> Word:
        """The right side of `=~`, where parentheses and bars are plain text."""
        start = self.at
        parts = self.parts(WORD_ENDS, quoted=False)
        while mark := self.take("(", "|"):
            if mark == "(":
                group = self.balanced("(", ")")
                hides_code = any(text in group.source for text in ("<(", ">(", "'", '"'))
                parts += [*group.parts, Opaque(group.source)] if hides_code else group.parts
            parts += self.parts(WORD_ENDS, quoted=False)
        return Word(parts, self.text[start : self.at])

    def _function(self, name: Word) -> Node:
        self.skip_blanks()
        self.take("()", "( )")
        self._skip_lines()
        with self.budget:
            return Function(name.source, self._command())

    def _simple(self) -> Node:
        self.budget.spend(10)
        start = end = self.at
        words: list[Word] = []
        redirects: list[Redirect] = []
        while True:
            if redirect := self._redirect():
                redirects.append(redirect)
            elif self.at_word():
                word = self.word()
                # `{name}>file` assigns a variable.
                names_descriptor = word.source[0] + word.source[-1] == "{}" and self.sees(("<", ">"))
                if _may_close_block(word) or (names_descriptor and word.source != "{}"):
                    word.parts.append(Opaque(word.source))
                words.append(word)
            elif len(words) == 1 and not redirects and self.sees(("()", "( )")):
                return self._function(words[0])
            elif words or redirects:
                return Simple(words, redirects, self.text[start:end])
            else:
                raise Unparsable
            end = self.at

    def _redirect(self) -> Redirect | None:
        self.skip_blanks()
        start = self.at
        descriptor = self.take_while("0123456789")
        operator = "" if self.sees(("<(", ">(")) else self.take(*REDIRECTIONS)
        if not (operator or descriptor or self.portable):
            operator = self.take("&>>", "&>")
        if not operator:
            self.at = start
            return None
        if operator.endswith(">"):
            self.take("! ")  # zsh's spelling of `>|`
        self.skip_blanks()
        redirect = Redirect(descriptor, operator, self.word(), self.text[start : self.at])
        if operator in ("<<", "<<-"):
            self.heredocs.append(redirect)
        return redirect

    def _heredoc(self, redirect: Redirect) -> None:
        """Read a body, and put it in the place of its delimiter."""
        texts = [part for part in redirect.word.parts if isinstance(part, Text)]
        if len(texts) != len(redirect.word.parts):
            raise Unparsable
        delimiter = "".join(part.text for part in texts)
        quoted = any(part.quoted for part in texts)
        lines: list[str] = []
        doubts = []
        while self.at < len(self.text):
            self.budget.spend(0 if len(lines) % 4 else 1)
            start = self.at
            line = self._heredoc_line(joined=not quoted)
            if redirect.operator == "<<-":
                line = line.lstrip("\t")
            if line == delimiter:
                break
            if self.substitutions and line.startswith(delimiter) and ")" in line:
                # bash ends the body here, and zsh does not.
                doubts.append(Opaque(line))
                if line[len(delimiter) :].lstrip().startswith(")"):
                    self.at = self.text.index(")", start)
                    break
            lines.append(line + "\n")
        body = "".join(lines)
        redirect.word = Word([Text(body, quoted=True), *doubts], body)
        if not quoted and ("$" in body or "`" in body):
            try:
                with self.budget:
                    redirect.word.parts[:1] = Parser(body, self.budget, self.portable).parts("", quoted=True)
            except Unparsable:
                redirect.word.parts.append(Opaque(redirect.source))

    def _heredoc_line(self, joined: bool) -> str:
        pieces: list[str] = []
        while True:
            end = self.text.find("\n", self.at)
            piece = self.text[self.at : end] if end >= 0 else self.text[self.at :]
            self.at = min(self.at + len(piece) + 1, len(self.text))
            if not (joined and (len(piece) - len(piece.rstrip("\\"))) % 2):
                return "".join(pieces) + piece if pieces else piece
            pieces.append(piece[:-1])


def _may_close_block(word: Word) -> bool:
    """In zsh, an unmatched `}` at the end of any word closes a group."""
    if not word.source.endswith("}"):
        return False
    bare = "".join(part.text for part in word.parts if isinstance(part, Text) and not part.quoted)
    depth = 0
    for character in bare[:-1]:
        depth = max(0, depth + (character == "{") - (character == "}"))
    return bare.endswith("}") and not depth
