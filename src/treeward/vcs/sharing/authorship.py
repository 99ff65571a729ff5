"""Whether a checkout commits as the main one does. A conditional setting can depend on where it is."""

from collections.abc import Iterable
from typing import NamedTuple

from treeward.vcs.git import queries
from treeward.vcs.git.command import Git, split
from treeward.vcs.runner import Call

_OF_GIT = (
    r"^((user|author|committer)\.(name|email)|user\.signingkey|commit\.gpgsign|gpg\.format"
    r"|core\.sshcommand)$"
)
_OF_JJ = ("user.name", "user.email", "signing.key")


class Lacking(NamedTuple):
    """A setting that the main checkout has."""

    key: str
    value: str
    instead: str  # the other checkout's, or ""


class _Scoped(NamedTuple):
    scope: str
    value: str


def lacking(flavor: str, main: str, other: str, *, exists: bool) -> list[Lacking]:
    """Only git can answer for a checkout that has yet to be made."""
    if flavor == "jj":
        return _in_jj(main, other) if exists else []
    return _in_git(main, other, exists=exists)


def may_differ(flavor: str, keys: Iterable[str]) -> bool:
    """`keys` are those of git's settings that every command reads."""
    return flavor == "jj" or any(key.startswith(("includeif.", "extensions.worktreeconfig")) for key in keys)


def setter(flavor: str, main: str) -> tuple[str, ...]:
    """The command that gives every checkout of the clone the setting and value that follow it."""
    return ("jj", "-R", main, "config", "set", "--repo") if flavor == "jj" else ("git", "-C", main, "config")


def _in_git(main: str, other: str, *, exists: bool) -> list[Lacking]:
    question = ("config", "-z", "--show-scope", "--get-regexp", _OF_GIT)
    there = ("-C", other) if exists else (f"--work-tree={other}",)
    ours, theirs = map(_settings, [Git(main).start(*place, *question, ok=(0, 1)) for place in ((), there)])
    lacking = []
    for key, wanted in ours.items():
        found = theirs.get(key, _Scoped("", ""))
        # A worktree's own setting was made for this checkout on purpose.
        if found.value != wanted.value and found.scope != "worktree":
            lacking.append(Lacking(key, wanted.value, found.value))
    return lacking


def _settings(call: Call) -> dict[str, _Scoped]:
    """The last that git reads wins."""
    fields = split(call.output())
    scopes, settings = fields[::2], map(queries.parse_setting, fields[1::2])
    return {key: _Scoped(scope, value) for scope, (key, value) in zip(scopes, settings, strict=True)}


def _in_jj(main: str, other: str) -> list[Lacking]:
    from treeward.vcs.jj.command import Jj, row, rows

    wanted = " || ".join(f'stringify(name) == "{key}"' for key in _OF_JJ)
    question = ("config", "list", "-T", f"if({wanted}, {row('name', 'value.as_string()')})")
    calls = [Jj(each, each, lock_file="").start(*question, settings=()) for each in (main, other)]
    ours, theirs = (dict(rows(call.output())) for call in calls)
    return [
        Lacking(key, value, theirs.get(key, ""))
        for key, value in ours.items()
        if theirs.get(key, "") != value
    ]
