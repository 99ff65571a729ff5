"""`treeward kill`: ending those of the caller's own processes that have a name or a port."""

import os
import re
from typing import NamedTuple

from treeward import files
from treeward.guard.shared import owners
from treeward.process import spare, table
from treeward.process.entry import Process
from treeward.process.residents import Scan
from treeward.process.terminate import end_all
from treeward.vcs import layout

_ENDING = re.compile(r"\.([cm]?[jt]s|py|rb|sh|pl|php|jar|\d+)$")
# Their arguments are files or patterns, and not what they run. An editor may have unsaved work.
_VIEWERS = (
    *("vi", "vim", "nvim", "view", "emacs", "emacsclient", "nano", "micro", "hx", "kak", "code"),
    *("less", "more", "man", "bat", "cat", "tail", "tee", "grep", "rg", "sed", "awk", "jq", "git", "jj"),
)


class Result(NamedTuple):
    ended: list[Process]
    survivors: list[Process]
    left: dict[Process, str]  # the other matches, each with whose it is


def end_own(names: list[str], ports: list[int], started: owners.Started) -> Result:
    """End the matches, with what they have started."""
    root = layout.root_of(files.real_path(".")) or ""
    owner = owners.Owner(os.getpid(), root, started)
    everyone = Scan().others(table.snapshot())
    matches = [
        each for each in everyone if _is_named(each, names) or (ports and table.ports(each.pid) & set(ports))
    ]
    left = {each: whose for each in matches if (whose := owner.whose(each))}
    family = table.with_descendants([each for each in matches if each not in left], everyone)
    own = [each for each in family if not owner.whose(each)]
    targets = spare.without_spared(own, spare.SHARED)
    left |= {each: "may be serving other work" for each in own if each in matches and each not in targets}
    outcome = end_all(lambda: targets)
    return Result(outcome.ended, outcome.survivors, left)


def _is_named(process: Process, names: list[str]) -> bool:
    """By whole arguments, so that `vite` matches neither `vite.config.ts` nor a prompt that mentions it."""
    title, *arguments = (table.arguments(process.pid) if names else []) or [""]
    program = title.split() or [""]  # some programs, such as npm, put their whole command line there
    if process.name in _VIEWERS or os.path.basename(title) in _VIEWERS:
        arguments = []
    line = [*program, *arguments]
    return process.name in names or any(
        all(map(_is_word, wanted, line[at:]))
        for wanted in map(str.split, names)
        for at in range(len(line) - len(wanted) + 1)
    )


def _is_word(wanted: str, argument: str) -> bool:
    """A path's folders may be left out, and so may a script's extension or a program's minor version."""
    return any(f"/{each}".endswith(f"/{wanted}") for each in (argument, _ENDING.sub("", argument)))
