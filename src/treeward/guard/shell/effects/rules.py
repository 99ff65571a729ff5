"""The shape of the command table's entries, and reading a program's arguments by one."""

from __future__ import annotations

from treeward.guard.shell.classification import READS, WRITES
from treeward.guard.shell.effects import values

NONE = slice(0)
ALL = slice(None)
FIRST = slice(1)
SECOND = slice(1, 2)
AFTER_FIRST = slice(1, None)


class Rule:
    """What a program does. Lists of options are written with spaces between them.

    effect     what it does when nothing below applies
    valued     options that take a value, attached or in the next word
    attached   short options whose value, if any, is attached
    writes     options that make it a writer
    outputs    options whose value is a file that it writes
    unknown    options with which its effect cannot be told
    reads      options that make it a reader
    only       if given, an option that is named nowhere in the rule makes it unknown
    benign     `option=value` pairs that count for nothing
    limit      it writes when it has more operands than this
    changes    the operands that it changes when it writes
    unlinks    it changes a symlink itself, not the file behind it
    chdir      options that name the directory that it works in
    version    more options, beside --version and --help, that are harmless alone
    posix      options end at the first operand
    whole      `-abc` is one option, not three
    verbs      rules for subcommands: "" is for none, and "*" takes the arguments when the first is no verb
    """

    def __init__(
        self,
        effect: str = READS,
        *,
        valued: str = "",
        attached: str = "",
        writes: str = "",
        outputs: str = "",
        unknown: str = "",
        reads: str = "",
        only: str | None = None,
        benign: str = "",
        limit: int | None = None,
        changes: slice = NONE,
        unlinks: bool = False,
        chdir: str = "",
        version: str = "",
        posix: bool = False,
        whole: bool = False,
        verbs: dict[str, Rule] | None = None,
    ) -> None:
        self.effect = effect
        self.valued = f"{valued} {outputs} {chdir}".split()
        self.attached = attached.split()
        self.writes = writes.split()
        self.outputs = outputs.split()
        self.unknown = unknown.split()
        self.reads = reads.split()
        self.only = None if only is None else only.split()
        self.benign = benign.split()
        self.limit = limit
        self.changes = changes
        self.unlinks = unlinks
        self.chdir = chdir.split()
        self.version = version.split()
        self.posix = posix
        self.whole = whole
        self.verbs = spread(verbs) if verbs else {}
        self.risky = self.writes + self.outputs + self.unknown

    def knows(self, option: str) -> bool:
        lists = (self.valued, self.attached, self.risky, self.reads, self.only or ())
        return any(option in options for options in lists)


def spread(rules: dict[str, Rule]) -> dict[str, Rule]:
    """Give each of the names in a key its own entry."""
    return {name: rule for names, rule in rules.items() for name in names.split(" ")}


READER = Rule()
WRITER = Rule(WRITES)


class Arguments:
    """Options and operands. `hidden` says that a computed word may be one more option."""

    def __init__(self, rule: Rule, words: list[str], posix: bool = False) -> None:
        self.rule = rule
        self.options: list[tuple[str, str]] = []
        self.operands: list[str] = []
        self.hidden = False
        self._waiting = words[::-1]
        after_flag = False
        while self._waiting:
            word = self._waiting.pop()
            if word == "--":
                self._rest(suspect=after_flag and rule.only is None and not (posix or rule.posix))
            elif word.startswith("-") and word != "-":
                after_flag = self._option(word)
            else:
                after_flag = False
                self.hidden = self.hidden or values.hides_option(word)
                self.operands.append(word)
                if posix or rule.posix:
                    self._rest(suspect=False)

    def given(self, names: list[str] | tuple[str, ...]) -> list[tuple[str, str]]:
        return [option for option in self.options if option[0] in names]

    def values(self, *names: str) -> list[str]:
        return [value for _, value in self.given(names)]

    def unknown_options(self) -> list[str]:
        """The options that a rule with `only` does not know."""
        rule = self.rule
        return [] if rule.only is None else [name for name, _ in self.options if not rule.knows(name)]

    def asks_to_read(self) -> bool:
        """Whether an option from `reads` is there, neither negated nor perhaps another option's value."""
        reads = self.rule.reads
        for name, _ in self.options:
            if name.startswith("--") and not self.rule.knows(name):
                negates = name.startswith("--no-") and any(r.startswith("--" + name[5:]) for r in reads)
                if negates or any(valued.startswith(name) for valued in self.rule.valued):
                    return False
        return any(value in ("", "true") or name in self.rule.attached for name, value in self.given(reads))

    def _rest(self, suspect: bool) -> None:
        """With `suspect`, a `--` may be the value of an option that the rule does not list."""
        rest, self._waiting = self._waiting[::-1], []
        self.operands += rest
        if suspect and self.rule.risky:
            self.options += Arguments(self.rule, [word for word in rest if word != "--"]).given(
                self.rule.risky
            )

    def _option(self, word: str) -> bool:
        """Read one word of options, and say whether it ended without a value."""
        rule = self.rule
        self.hidden = self.hidden or values.WORDS in word
        if word.startswith("--") or rule.whole:
            name, equals, value = word.partition("=")
            if name.startswith("--") and not rule.knows(name):  # many programs accept a prefix
                name = next((risky for risky in rule.risky if risky.startswith(name)), name)
            self._add(name, value if equals else None)
            return not equals and name not in rule.valued
        letters = values.with_digits(word)[1:]
        for at, letter in enumerate(letters[:100]):
            name, rest = "-" + letter, letters[at + 1 :]
            if name in rule.valued or name in rule.attached:
                self._add(name, rest or None)
                return False
            self._add(name, None)
        self.hidden = self.hidden or len(letters) > 100
        return True

    def _add(self, name: str, value: str | None) -> None:
        if value is None and name in self.rule.valued and self._waiting:
            value = self._waiting.pop()
            self.hidden = self.hidden or values.WORDS in value
            if values.NAME + values.MANY in value:  # the glob's other matches
                self.operands.append(value)
        self.hidden = self.hidden or not values.is_literal(name)
        if f"{name}={value}" not in self.rule.benign:
            self.options.append((name, value or ""))
