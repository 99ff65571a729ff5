"""The examples and figures in this folder's README, and in docs/guard.md."""

import os
import re

from tests.guard.shell.test_corpus import READERS, WRITERS, load
from tests.support import ROOT
from treeward.guard.shell import READS, classify

PAGE = (ROOT / "tests/guard/shell/README.md").read_text()
MANUAL = (ROOT / "docs/guard.md").read_text()
CWD = "/pool/a"


def table(page, first_heading):
    """The rows of a table, with the code in each cell."""
    lines = page[page.index(f"\n| {first_heading} |") + 1 :].partition("\n\n")[0].split("\n")[2:]
    assert lines
    return [[re.findall("`(.+?)`", cell.replace("\\|", "|")) for cell in line.split(" | ")] for line in lines]


def test_effects():
    for effect, (_, _, commands) in zip(("reads", "writes", "unknown"), table(MANUAL, "Effect"), strict=True):
        assert {classify(command, CWD).effect for command in commands} == {effect}


def test_what_passes():
    for _, passing, refused in table(PAGE, "Looked at"):
        assert [command for command in passing + refused if classify(command, CWD).effect == READS] == passing


def test_targets():
    for (command,), paths in table(PAGE, "Command"):
        assert classify(command, CWD).targets == tuple(os.path.normpath(f"{CWD}/{path}") for path in paths)


def test_figures():
    passing = sum(classify(command, CWD).effect == READS for command in READERS)
    assert f"| reads | {len(READERS)} | {passing} |" in PAGE
    assert f"| writes | {len(WRITERS)} | 0 |" in PAGE
    assert f"has {len(READERS + WRITERS + load('code'))} model-written" in PAGE
    assert f"run the {len(load('local-reads', 'local-writes'))}\n" in PAGE
