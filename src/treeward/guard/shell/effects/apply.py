"""Judges a program's arguments by the program's entry in the command table."""

from treeward.guard.shell.classification import READS, UNKNOWN, WRITES
from treeward.guard.shell.effects import values
from treeward.guard.shell.effects.rules import Arguments, Rule
from treeward.guard.shell.effects.state import Shell


def apply(shell: Shell, name: str, rule: Rule, words: list[str]) -> None:
    # A subcommand may ignore --version and go on with its work.
    if words == ["--help"] or (" " not in name and asks_about_itself(words, rule)):
        return
    if rule.verbs:
        _by_verb(shell, name, rule, words)
    elif rule.effect != READS or rule.risky or rule.only is not None or rule.limit is not None:
        with shell.subshell():
            _by_options(shell, name, Arguments(rule, words))


def asks_about_itself(words: list[str], rule: Rule | None = None) -> bool:
    return len(words) == 1 and (
        words[0] in ("--help", "--version") or bool(rule and words[0] in rule.version)
    )


def enter(shell: Shell, arguments: Arguments) -> None:
    for directory in arguments.values(*arguments.rule.chdir):
        shell.change_directory(directory)


def check_options(shell: Shell, name: str, arguments: Arguments) -> None:
    """Note the files that options write, and any option whose effect cannot be told."""
    rule = arguments.rule
    for option, path in arguments.given(rule.outputs):
        shell.output(path, f"{name} {option} writes a file")
    if unclear := [option for option, _ in arguments.given(rule.unknown)] + arguments.unknown_options():
        shell.runs(UNKNOWN, f"{name} {unclear[0]} is not known to only read")
    elif arguments.hidden:
        shell.runs(UNKNOWN, f"a computed argument could be an option that makes {name} write")


def write(shell: Shell, reason: str, paths: list[str], follow: bool = True) -> None:
    shell.runs(WRITES, reason)
    for path in paths:
        shell.target(path, follow)
        if not follow:
            shell.removal(path)


def run_verb(shell: Shell, name: str, rule: Rule, operands: list[str]) -> None:
    verb, *rest = operands or [""]
    if not values.is_literal(verb):
        shell.runs(UNKNOWN, f"the subcommand of {name} is computed")
    elif verb in rule.verbs and (verb or not operands):
        apply(shell, f"{name} {verb}".strip(), rule.verbs[verb], rest)
    elif rule.effect == WRITES:
        shell.runs(WRITES, f"{name} {verb}".strip() + " writes")
    else:
        shell.runs(UNKNOWN, f"{name} {verb}".strip() + " is not a known reader")


def _by_verb(shell: Shell, name: str, rule: Rule, words: list[str]) -> None:
    if "*" in rule.verbs:
        first = words[0] if words else "*"
        if first != "*" and (first in rule.verbs or not values.literal_prefix(first)):
            run_verb(shell, name, rule, words)
        else:
            apply(shell, name, rule.verbs["*"], words)
        return
    arguments = Arguments(rule, words, posix=True)
    with shell.subshell():
        enter(shell, arguments)
        if rule.chdir:  # these may also come after the verb
            enter(shell, Arguments(rule, arguments.operands))
        run_verb(shell, name, rule, arguments.operands)
        # An option that is not known may take a value, and then the verb is another word.
        if arguments.hidden or not all(rule.knows(option) for option, _ in arguments.options):
            shell.runs(UNKNOWN, f"an option before the subcommand of {name} is not known")


def _by_options(shell: Shell, name: str, arguments: Arguments) -> None:
    rule, operands = arguments.rule, arguments.operands
    enter(shell, arguments)
    changed = operands[rule.changes]
    if writing := arguments.given(rule.writes):
        write(shell, f"{name} {writing[0][0]} writes", changed, not rule.unlinks)
    elif not (arguments.given(rule.unknown) or arguments.asks_to_read()):
        if rule.effect == WRITES:
            write(shell, f"{name} writes", changed, not rule.unlinks)
        elif rule.effect == UNKNOWN:
            shell.runs(UNKNOWN, f"{name} is not a known reader")
        elif rule.limit is not None and len(operands) > rule.limit:
            write(shell, f"{name} writes when given {'a further' if rule.limit else 'an'} operand", changed)
        elif rule.limit is not None and any(values.MANY in word or values.WORDS in word for word in operands):
            shell.runs(UNKNOWN, f"{name} writes if this expands to several operands")
    check_options(shell, name, arguments)
