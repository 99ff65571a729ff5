"""Calls of treeward itself."""

import os
import sys

from treeward import files
from treeward.guard.shell.effects import values
from treeward.guard.shell.effects.state import Findings, Shell

NAMES = ("treeward", "treehouse")
OBSERVERS = {
    "guard": ("who", "leases", "grants", "segment", "plan", "revoke"),
    "rescue": ("list", "show"),
    "handoff": ("save",),
}
RUNNERS = ("readonly", "reap", "run", "exec")


def is_ours(program: str) -> bool:
    """Whether it is the installed command: the one on PATH, or the one beside this interpreter."""
    if not program.startswith("/") or not values.is_literal(program):
        return program == "treeward"
    beside = os.path.join(os.path.dirname(sys.executable), "treeward")
    return files.real_path(program) == files.real_path(beside)


def record(shell: Shell, words: list[str]) -> None:
    shell.controls[tuple(word if values.is_literal(word) else None for word in words)] = None


def observes(words: list[str]) -> bool:
    words = _after_root(words)
    if words[:1] in (["help"], ["--help"], ["-h"], ["--version"]):
        return True
    if words[1:] in (["--help"], ["-h"]):
        return words[0].isalpha()
    if words[2:] in (["--help"], ["-h"]) and words[0] in (*OBSERVERS, "setup"):
        return words[1][:1].isalpha() and values.is_literal(words[1])
    if words[:1] in (["list"], ["ls"], ["current"]):
        return True
    if words[:1] == ["doctor"]:
        return set(words[1:]) <= {"--json"}
    if words[:1] == ["diff"]:
        return not any(map(_may_make_diff_write, words[1:]))
    return len(words) > 1 and words[1] in OBSERVERS.get(words[0], ())


def _may_make_diff_write(word: str) -> bool:
    """git takes any unambiguous start of an option for the whole."""
    if not values.is_literal(word):
        return values.hides_option(word) or values.may_split(word)
    option = word.partition("=")[0]
    return len(option) > 2 and any(each.startswith(option) for each in ("--output", "--ext-diff"))


def split(words: list[str]) -> tuple[str, list[str]]:
    """For a subcommand that runs a command: its name, and that command."""
    command, *rest = _after_root(words) or [""]
    if command not in RUNNERS:
        return "", []
    if command != "readonly" and "--" in rest:
        return command, rest[rest.index("--") + 1 :]
    if rest[:1] == ["--"]:
        return command, rest[1:]
    return command, [] if rest[:1] and rest[0].startswith("-") else rest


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


def _after_root(words: list[str]) -> list[str]:
    if words and words[0].partition("=")[0] == "--root" and all(map(values.is_literal, words[:2])):
        return words[1 if "=" in words[0] else 2 :]
    return words
