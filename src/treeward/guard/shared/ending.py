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


class Ending(NamedTuple):
    ended: list[Process]
    survivors: list[Process]
    left: dict[Process, str]  # the other matches, each with whose it is


def end_own(names: list[str], ports: list[int], started: owners.Started) -> Ending:
    """End the matches, with what they have started."""
    root = layout.root_of(files.real_path(".")) or ""
    owner = owners.Owner(os.getpid(), root, started)
    everyone = Scan().others(table.snapshot())
    matches = [
        each for each in everyone if _is_named(each, names) or (ports and table.ports(each.pid) & set(ports))
    ]
    left = {each: whose for each in matches if (whose := owner.stranger(each))}
    family = table.with_descendants([each for each in matches if each not in left], everyone)
    own = [each for each in family if not owner.stranger(each)]
    targets = spare.without_spared(own, spare.SHARED)
    left |= {each: "may be serving other work" for each in own if each in matches and each not in targets}
    outcome = end_all(lambda: targets)
    return Ending(outcome.ended, outcome.survivors, left)


def _is_named(process: Process, names: list[str]) -> bool:
    """By whole words, so that `node` does not match everything that runs from `node_modules`."""
    line = " ".join([process.name, *table.arguments(process.pid)]) if names else ""
    return any(re.search(rf"(?<!\w){re.escape(name)}(?![\w/])", line) for name in names)
