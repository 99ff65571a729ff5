"""What a tool that names no local path would change: a process, the server's project, or something else."""

import re
from itertools import pairwise
from shlex import join

from treeward.guard import shell
from treeward.guard.tools import words

Given = list[tuple[list[str], str]]  # each argument's value, after the words of its name

_NOT_SQL = r"'[^']*'|\"[^\"]*\"|`[^`]*`|--[^\n]*|/\*.*?(?:\*/|\Z)"


def kill_command(said: list[str], given: Given) -> str:
    """The shell command that would end the same processes, or ""."""
    if words.ENDING.isdisjoint(said):
        return ""
    commands = []
    signal = [f"-{value}" for key, value in given if key == ["signal"] and value.isalnum()]
    for key, value in given:
        if value.isdecimal() and (key[-1] in ("pid", "pids") or key == ["process", "id"]):
            commands.append(["kill", *signal, value])
        elif value.isdecimal() and key[-1] in ("port", "ports"):
            commands.append(["kill-port", value])
        elif (
            value
            and key[-1] in ("name", "pattern")
            and not {"process", "processes"}.isdisjoint((*said, *key))
        ):
            commands.append(["pkill", *signal, *(["-f"] if key[-1] == "pattern" else []), "--", value])
    return "\n".join(map(join, commands))


def changes(name: list[str], own: list[str], action: list[str], given: Given, hint: object) -> bool:
    """`name` has the server's words too, and `action` those of an argument that picks what the tool does."""
    if not words.BROWSERS.isdisjoint(name) or (
        name[:1] != ["mcp"] and own[-1:] and own[-1] in words.OWN_AFFAIRS
    ):
        return False
    if statements := _statements(name, given):
        return any(map(_statement_changes, statements))
    command = next((value for key, value in given if key in (["command"], ["cmd"])), "")
    if command and not words.RUNNING.isdisjoint(own):
        return shell.classify(command, "/").effect != shell.READS
    verdicts = (_verb_changes(action), _verb_changes(own), hint is False)
    return next(each for each in verdicts if each is not None)


def changes_project(name: list[str], own: list[str]) -> bool:
    """Whether what such a tool changes lies in the directory that its server runs in."""
    # A memory that is written or edited is a file. One that is added or stored is a service's.
    if own[-2:] in (["write", "memory"], ["edit", "memory"]):
        return True
    is_local = words.PROJECT.intersection(own) or words.PROJECT_SERVERS.intersection(name)
    return bool(is_local) and (words.SERVICES - {"memory"}).isdisjoint(name)


def _verb_changes(said: list[str]) -> bool | None:
    """None if there is no verb that tells."""
    # A pull request is a thing.
    said = [
        word
        for word, then in pairwise([*said, ""])
        if (word, then) not in (("pull", "request"), ("merge", "request"))
    ]
    if any(first in ("and", "or") and then in words.CHANGING for first, then in pairwise(said)):
        return True
    for at, word in enumerate(said):
        if word in words.ALSO_NOUNS and not words.READING.isdisjoint(said[at + 1 :]):
            return False
        if word in words.CHANGING or word in words.EXECUTING:
            return True
        if word in words.READING:
            return False
    return None


def _statements(name: list[str], given: Given) -> list[str]:
    keys = {"sql", "statement", "statements", "mutation"}
    if "graphql" in name or (not words.DATABASES.isdisjoint(name) and "search" not in name):
        keys |= {"query", "queries", "command"}
    return [value for key, value in given if key[-1] in keys and value.strip()]


def _statement_changes(text: str) -> bool:
    """SQL, or GraphQL. A word such as `replace` is also a function's name, so only its place tells."""
    code = re.sub(_NOT_SQL, " ", text.lower(), flags=re.DOTALL)
    first = re.findall(r"(?:^|;|\banalyze\b)\s*(\w+)", code)
    within = re.search(r"\b(insert\s+into|delete\s+from|update\s+[\w.]*\s*set)\b", code)  # as after WITH
    return bool(within) or "mutation" in first or not words.SQL_CHANGES.isdisjoint(first)
