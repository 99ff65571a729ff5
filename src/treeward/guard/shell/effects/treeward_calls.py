"""Finds calls of treeward itself. `acts.treeward` says what one would do."""

import os
import sys

from treeward import files
from treeward.guard.shell.effects import values
from treeward.guard.shell.effects.state import Findings, Shell

NAMES = ("treeward", "treehouse")


def is_ours(program: str) -> bool:
    """Whether it is the installed command: the one on PATH, or the one beside this interpreter."""
    if not program.startswith("/") or not values.is_literal(program):
        return program == "treeward"
    beside = os.path.join(os.path.dirname(sys.executable), "treeward")
    return files.real_path(program) == files.real_path(beside)


def record(shell: Shell, words: list[str]) -> None:
    shell.controls[tuple(word if values.is_literal(word) else None for word in words)] = None


def search(shell: Shell, words: list[str]) -> None:
    """Record what look like calls of treeward among words whose meaning is not known."""
    for at, word in enumerate(words):
        if word in NAMES or word.endswith(("/bin/treeward", "/bin/treehouse", "./treeward")):
            shell.budget.spend(len(words) // 8)
            record(shell, words[at + 1 :])
        elif any(name + " " in word for name in NAMES):
            findings, shell.findings = shell.findings, Findings()
            with shell.subshell():
                shell.run_script(word)
            shell.findings = findings
