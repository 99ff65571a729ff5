"""Asking which task, when a command on a terminal has been given none."""

import os
import sys

from treeward import text
from treeward.cli import output
from treeward.errors import TreewardError
from treeward.pool.operations import SlotPool
from treeward.tasks import listing
from treeward.tasks import operations as tasks


def name(pool: SlotPool, word: str | None, *, otherwise: str = "", background: bool = False) -> str | None:
    """`word`, unless it is missing and there is a person outside any task to choose one.

    With `otherwise`, an empty answer chooses that, and gives None. With `background`, only the tasks
    that run there are offered, if there are any.
    """
    if word is not None or not _has_terminal() or tasks.name_here(pool):
        return word
    found = listing.at_a_glance(pool)
    found = [each for each in found if background and each.background] or found
    if not found:
        return None
    from treeward.cli.render import task_rows

    names, found = [], sorted(found, key=listing.urgency)
    width = max(len(text.printable(each.name)) for each in found)
    for number, each in enumerate(found, 1):
        names.append(each.name)
        said = task_rows.first_line(each.message)[: max(0, os.get_terminal_size(2).columns - width - 18)]
        output.say(
            f"{number:>3}  {text.printable(each.name):<{width}}  {task_rows.state(each):<8}  {said}".rstrip()
        )
    while answer := _answer(otherwise):
        if len(chosen := _meant(answer, names)) == 1:
            return chosen[0]
        output.say(f"That could be {text.some(chosen)}." if chosen else "That is none of them.")
    if otherwise:
        return None
    raise TreewardError("No task was chosen.")


def _has_terminal() -> bool:
    try:  # reading would stop a background job
        return output.interactive() and os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return False


def _answer(otherwise: str) -> str:
    os.write(
        2, f"Which task? Give its number or name{otherwise and f', or nothing for {otherwise}'}: ".encode()
    )
    if not (line := sys.stdin.buffer.readline()).endswith(b"\n"):
        output.say("")
    return os.fsdecode(line).strip()


def _meant(answer: str, names: list[str]) -> list[str]:
    numbered = [each for number, each in enumerate(names, 1) if answer in (str(number), each)]
    return numbered or [each for each in names if answer.casefold() in each.casefold()]
