"""Builds the argument parser for one command, or for all."""

import argparse
import os
import sys
from collections.abc import Iterable
from typing import Any, NoReturn

from treeward import __version__, forks, text
from treeward.cli.commands import ALIASES, COMMANDS, DAILY, GROUPS, module_name
from treeward.errors import TreewardError
from treeward.interop import treehouse

_OTHER_TOOLS_WORDS = {
    **dict.fromkeys(("new", "start", "add", "create"), "run"),
    **dict.fromkeys(("rm", "remove", "delete"), "return"),
    "merge": "land",
    "switch": "cd",
    "continue": "resume",
    "mv": "rename",
    "logs": "show",
    "tell": "send",
}
_TREEHOUSE_COMMANDS = ("get", "lease", "enter", "status", "return", "prune", "destroy", "current")


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**{"allow_abbrev": False, "formatter_class": _formatter, **options})

    def error(self, message: str) -> NoReturn:
        # argparse would exit 2, which agents' hooks and treehouse's clients read differently.
        raise TreewardError(f"{text.printable(message)}\nSee `{self.prog} --help`.")


def _formatter(prog: str) -> argparse.HelpFormatter:
    # Given a width, argparse does not import shutil to look for one.
    width = min(os.get_terminal_size(1).columns or 80, 100) if os.isatty(1) else 100
    return argparse.HelpFormatter(prog, width=width - 2)


def command_in(arguments: argparse.Namespace) -> list[str]:
    """The command that follows the flags. argparse leaves the `--` in."""
    words: list[str] = arguments.command
    return words[1:] if words[:1] == ["--"] else words


def split_command(arguments: argparse.Namespace, *, name_alone: bool = False) -> tuple[str | None, list[str]]:
    """The name that stands before `--`, if any, and the command after it. Flags may follow the name.

    With no `--`, the words are the command, or with `name_alone` the name and its flags.
    """
    words: list[str] = arguments.command
    given: list[str] = arguments.words
    if "--" not in given and not name_alone:
        return None, words
    after = given[given.index("--") + 1 :] if "--" in given else []
    before = words[: max(0, len(words) - len(after) - ("--" in given))]
    if before:
        arguments.parser.parse_args(before[1:], arguments)
        if before[1:] and arguments.command:
            arguments.parser.error(
                f"only a task's name may stand before --, and {arguments.command[0]!r} is a second word"
            )
    return before[0] if before else None, after


def seconds(word: str) -> float:
    try:
        if 0 <= float(word) < float("inf"):
            return float(word)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected a number of seconds, such as 30 or 0.5, not {word!r}")


def switch(word: str) -> bool:
    from treeward import config

    try:
        return config.parse_switch(word)
    except ValueError:
        raise argparse.ArgumentTypeError(f"invalid argument {word!r}: give true or false") from None


def build(configured: Iterable[str], listed: Iterable[str] = COMMANDS) -> Parser:
    """A parser that names the `listed` commands and knows the flags of the `configured` ones."""
    parser = Parser(prog=treehouse.NAME if treehouse.is_command() else "treeward")
    # treehouse's clients check for a minimum release.
    version = f"v{treehouse.RELEASE} (treeward {__version__})" if treehouse.is_command() else __version__
    parser.add_argument("-v", "--version", action="version", version=version)
    parser.add_argument("--root", metavar="DIR", help="keep pools under DIR/.treeward (default: your home)")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    parsers = {name: commands.add_parser(name, help=COMMANDS[name]) for name in listed}
    for name in configured:
        __import__(module_name(name))
        module = sys.modules[module_name(name)]
        parsers[name].description = module.__doc__
        parsers[name].set_defaults(run=module.run, parser=parsers[name])
        module.configure(parsers[name])
    return parser


def of_command(name: str) -> Parser:
    parser = Parser(prog=f"treeward {name}")
    __import__(module_name(name))
    sys.modules[module_name(name)].configure(parser)
    return parser


def _overview(*, complete: bool) -> str:
    lines = [
        "usage: treeward [--root DIR] COMMAND ...",
        "",
        "Run many coding agents side by side, each in a worktree of its own.",
        "To start: treeward run NAME -- claude",
    ]
    for title, group in (GROUPS if complete else DAILY).items():
        lines += ["", f"{title}:"]
        for name in group:
            names = ", ".join([name, *(alias for alias, meant in ALIASES.items() if meant == name)])
            lines.append(f"  {names:<12}{COMMANDS[name]}")
    lines += [
        "",
        "options:",
        "  --root DIR  keep pools under DIR/.treeward (default: your home)",
        "  --version   print the version",
        "  -h, --help  show this, or after a command, that command's flags",
    ]
    if not complete:
        lines += ["", "To list every command: treeward help --all"]
    return "\n".join(lines)


def _unknown(word: str) -> TreewardError:
    meant = _OTHER_TOOLS_WORDS.get(word)
    hint = f"; did you mean {meant}?" if meant else text.suggestion(word, list(COMMANDS))
    return TreewardError(f"{word!r} is not a command{hint or '.'}\nSee `treeward help --all`.")


def _with_plain_switches(parser: Parser, words: list[str]) -> list[str]:
    """treehouse takes `--flag=true` and `--flag=false` for every switch, and the last one counts."""
    actions, plain = parser._option_string_actions, list[str]()
    for at, word in enumerate(words):
        flag, equals, value = word.partition("=")
        if word == "--":
            return [*plain, *words[at:]]
        if not (equals and flag in actions and actions[flag].const is True and actions[flag].nargs == 0):
            plain.append(word)
            continue
        try:
            on = switch(value)
        except argparse.ArgumentTypeError as error:
            raise TreewardError(f"{flag}: {error}") from None
        plain = [*plain, flag] if on else [each for each in plain if actions.get(each) is not actions[flag]]
    return plain


def _with_prompts_joined(words: list[str]) -> list[str]:
    """A prompt is text even if it looks like a flag, which argparse allows only after `=`."""
    joined, remaining = list[str](), iter(words)
    for word in remaining:
        if word == "--":
            return [*joined, word, *remaining]
        if word in ("-p", "--prompt", "-dp") and (prompt := next(remaining, None)) is not None:
            is_plain = not prompt.startswith("-")
            joined += [word, prompt] if is_plain else [*["-d"] * (word == "-dp"), f"--prompt={prompt}"]
        else:
            joined.append(word)
    return joined


def run(argv: list[str]) -> int:
    forks.allow()
    at = 0
    while at < len(argv) and argv[at].partition("=")[0] == "--root":
        at += 1 if "=" in argv[at] else 2
    before, (word, *rest) = argv[:at], argv[at:] or ["get"]
    if word == "-v":
        word = "--version"
    elif word == "help" and rest in ([], ["--all"]):
        word = "--help"
    elif word == "help":
        word, rest = rest[0], ["--help"]
    elif word.startswith("-") and word not in ("-h", "--help", "--version"):
        word, rest = "get", [word, *rest]
    if at > len(argv):
        raise TreewardError("--root needs a directory")
    if word in ("-h", "--help"):
        # treehouse's users come for the pool's commands, which are not among the daily ones.
        print(_overview(complete="--all" in rest or treehouse.is_command()))
        return 0
    word = ALIASES.get(word, word)
    if word not in COMMANDS and word != "--version":
        raise _unknown(word)
    parser = build([word], [word]) if word in COMMANDS else build([], [])
    if treehouse.is_command() and word in _TREEHOUSE_COMMANDS:
        rest = _with_plain_switches(of_command(word), rest)
    if word in ("run", "resume"):
        rest = _with_prompts_joined(rest)
    arguments, others = parser.parse_known_args([*before, word, *rest])
    if others and not getattr(arguments, "passes_on_flags", False):
        if treehouse.is_command() and not others[0].startswith("-"):
            raise TreewardError(f'unknown command "{text.printable(others[0])}" for "treehouse {word}"')
        parser.error(f"unrecognized arguments: {' '.join(others)}")
    arguments.words, arguments.other_flags = rest, others
    status: int = arguments.run(arguments)
    return status
