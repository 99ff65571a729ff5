"""Asking about commits, and the one place where any is abandoned."""

from collections.abc import Iterable
from typing import NamedTuple

from treeward.vcs.jj.command import Jj, commits, quoted, row, rows
from treeward.vcs.runner import Call

NAMED = "(bookmarks() | remote_bookmarks() | tags())"
_RECOVERY = "RECOVERY COMMIT FROM `jj workspace update-stale`"


class Change(NamedTuple):
    commit: str
    parents: list[str]  # without jj's root commit, which git does not have
    description: str
    empty: bool
    conflicts: list[str]
    divergent: bool
    named: bool  # a bookmark or a tag is on it, or on a descendant
    built_on: bool
    workspaces: int
    line_endings: str  # the setting in force where this was asked

    @property
    def is_recovery(self) -> bool:
        return self.description.startswith(_RECOVERY)

    @property
    def described(self) -> bool:
        return bool(self.description.strip()) and not self.is_recovery

    @property
    def blank(self) -> bool:
        return self.empty and not self.described and len(self.parents) < 2

    @property
    def shared(self) -> bool:
        """Whether editing it would change something beyond one workspace."""
        return self.named or self.built_on or self.workspaces > 1

    @property
    def parent(self) -> str:
        return next(iter(self.parents), "")


def ask(jj: Jj, revset: str, *flags: str, ok: tuple[int, ...] = (0,)) -> Call:
    """Start a query whose output `parse` reads."""
    template = row(
        "self.commit_id()",
        "self.parents().filter(|p| !p.root()).map(|p| p.commit_id())",
        "self.description()",
        "self.empty()",
        "self.conflicted_files().map(|file| file.path())",
        "self.divergent()",
        f"self.contained_in({quoted(f'({revset}) & ::{NAMED}')})",
        f"self.contained_in({quoted(f'({revset})+-')})",
        "self.working_copies().len()",
        'config("working-copy.eol-conversion").as_string()',
    )
    return jj.start("log", "--no-graph", "-r", f"({revset}) ~ root()", "-T", template, *flags, ok=ok)


def parse(output: bytes) -> list[Change]:
    return [Change(*each) for each in rows(output)]


def read(jj: Jj, revset: str) -> list[Change]:
    return parse(ask(jj, revset).output())


def abandon_unused(jj: Jj, revset: str, names: str = NAMED) -> None:
    """Hide those of the commits that none of `names`, and no workspace or other commit, builds on."""
    users = f"{names} | working_copies() | (visible_heads() ~ ({revset}))"
    jj.record("abandon", "--retain-bookmarks", f"(({revset}) & ::visible_heads() & mutable()) ~ ::({users})")


def abandon_each(jj: Jj, ids: Iterable[str]) -> None:
    if ids := list(ids):
        abandon_unused(jj, commits(ids))
