"""Rewrites the list of commands and flags in docs/reference.md, or in the page named, from the parser."""

import argparse
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path

from treeward.cli import parser as parsers
from treeward.cli.commands import GROUPS

PAGE = Path(__file__).resolve().parents[1] / "docs" / "reference.md"
BEGIN = "<!-- `make reference` writes what follows. -->\n"
END = "<!-- End of what `make reference` writes. -->\n"
LEFT_OUT = ("--help", "--root")  # the page says once that commands take these
COLUMN = 30

# For each flag as it is written, with its description: the first command that had it.
Described = dict[tuple[str, str], str]


def spelling(action: argparse.Action) -> str:
    """An operand or a flag as a user types it, such as `[NAME...]` or `-m, --message TEXT`."""
    value = "|".join(filter(None, action.choices or ())) or str(action.metavar or action.dest.upper())
    shapes: dict[int | str | None, str] = {0: "", "?": f"[{value}]", "*": f"[{value}...]", "+": f"{value}..."}
    return f"{', '.join(action.option_strings)} {shapes.get(action.nargs, value)}".strip()


def usage(name: str, parser: argparse.ArgumentParser) -> str:
    if parser.usage:
        written = parser.usage.splitlines()[0] % {"prog": name}
        return written.replace(" [options]", "").replace(" [-h]", "")
    return " ".join([name, *map(spelling, parser._get_positional_actions())])


def entry(term: str, meaning: str) -> str:
    if len(term) + 2 > COLUMN:
        return f"{term}\n{'':<{COLUMN}}{meaning}"
    return f"{term:<{COLUMN}}{meaning}"


def flags(name: str, parser: argparse.ArgumentParser, described: Described) -> Iterator[str]:
    """A line for each flag. Flags that an earlier command has described are only named, if they are
    many or that command is a sibling.
    """
    repeated: dict[str, list[tuple[str, str]]] = {}
    for action in parser._get_optional_actions():
        if action.help == argparse.SUPPRESS or action.option_strings[-1] in LEFT_OUT:
            continue
        flag = f"  {spelling(action)}", (action.help or "") % vars(action)
        first = described.setdefault(flag, name)
        if first == name:
            yield entry(*flag)
        else:
            repeated.setdefault(first, []).append((action.option_strings[-1], entry(*flag)))
    for first, shared in repeated.items():
        if len(shared) > 2 or first.split()[0] == name.split()[0]:
            line = f"  as for {first}: {' '.join(option for option, _ in shared)}"
            yield from textwrap.wrap(line, 100, subsequent_indent="    ", break_on_hyphens=False)
        else:
            yield from (line for _, line in shared)


def command(name: str, summary: str, parser: argparse.ArgumentParser, described: Described) -> Iterator[str]:
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            yield entry(name, summary)
            for choice in action._choices_actions:
                inner = action.choices[choice.dest]
                yield from command(f"{name} {choice.dest}", choice.help or "", inner, described)
            return
    yield entry(usage(name, parser), summary)
    yield from flags(name, parser, described)


def listing() -> str:
    described: Described = {}
    sections = []
    for title, group in GROUPS.items():
        commands = [
            "\n".join(command(name, summary, parsers.of_command(name), described))
            for name, summary in group.items()
        ]
        body = "\n\n".join(commands)
        sections.append(f"### {title.capitalize()}\n\n```text\n{body}\n```\n")
    return "\n".join(sections)


def main() -> None:
    page = Path(sys.argv[1]) if sys.argv[1:] else PAGE
    text = page.read_text()
    if BEGIN not in text or END not in text:
        sys.exit(f"{page} lacks the comments that mark the list:\n{BEGIN}{END}")
    page.write_text(f"{text.partition(BEGIN)[0]}{BEGIN}\n{listing()}\n{END}{text.partition(END)[2]}")


if __name__ == "__main__":
    main()
