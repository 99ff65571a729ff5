"""Bookmarks, which treeward uses under jj as it uses branches under git."""

import os
from typing import NamedTuple

from treeward.errors import TreewardError
from treeward.vcs.branches import Tips
from treeward.vcs.jj import changes
from treeward.vcs.jj.command import Jj, quoted, row, rows
from treeward.vcs.protocol import Branch
from treeward.vcs.runner import outputs

# The base's name where no bookmark can serve: the last finished commit of the main workspace.
MAIN_WORKSPACE = "@-"
_USUAL = ("main", "master", "trunk")
_TEMPLATE = row("self.name()", "self.remote()", "self.added_targets().map(|c| c.commit_id())")
_LIST = ("bookmark", "list", "--all-remotes", "-T", _TEMPLATE)


class Bookmark(NamedTuple):
    name: str
    remote: str | None
    commits: list[str]  # several if it is conflicted, none if it was deleted


def _parse(output: bytes) -> list[Bookmark]:
    return [
        each for fields in rows(output) if (each := Bookmark(*fields)).commits and each.commits[0].strip("0")
    ]


def _named(jj: Jj, name: str) -> list[Bookmark]:
    return _parse(jj.run(*_LIST, f"exact:{quoted(name)}")) if name.isprintable() else []


def _tips(listed: list[Bookmark], name: str, remote: str) -> list[str]:
    found = {each.remote: each.commits for each in listed if each.name == name}
    sides = [found[side] for side in (None, remote) if side in found]
    if sides and all(len(side) > 1 for side in sides):
        raise TreewardError(f"the bookmark {name!r} is conflicted; settle it with `jj bookmark set`")
    return list(dict.fromkeys(side[0] for side in sides if len(side) == 1))


def tips(jj: Jj, name: str, remote: str) -> list[str]:
    """The bookmark's distinct commits: the local one first, unless it is conflicted, then the remote's."""
    if name == MAIN_WORKSPACE:
        return [each.parent for each in changes.read(jj, "present(@)") if each.parent]
    return _tips(_named(jj, name), name, remote)


def sides(jj: Jj, name: str, remote: str) -> Tips:
    """The bookmark's local commit and the remote's. Either is "" if it is absent or conflicted."""
    if name == MAIN_WORKSPACE:
        return Tips("".join(tips(jj, name, remote)), "")
    found = {each.remote: each.commits[0] for each in _named(jj, name) if len(each.commits) == 1}
    return Tips(found.get(None, ""), found.get(remote, ""))


def tracked_remotes(jj: Jj, name: str) -> list[str]:
    listed = _parse(jj.run("bookmark", "list", "--tracked", "-T", _TEMPLATE, f"exact:{quoted(name)}"))
    return [each.remote for each in listed if each.remote and each.remote != "git"]


def position(jj: Jj, name: str, remote: str) -> str:
    """The commit that new work on the bookmark starts from, or "" if there is none."""
    listed = _named(jj, name)
    local = _tips(listed, name, "")
    return next(iter(local or _tips(listed, name, remote)), "")


def default(jj: Jj, remote: str) -> Branch:
    listing, trunk = outputs(jj.start(*_LIST), jj.setting('revset-aliases."trunk()"'))
    listed = _parse(listing)
    # A clone sets this alias to the remote's default branch, as in `develop@origin`.
    for name in (os.fsdecode(trunk).strip().partition("@")[0].strip('"'), *_USUAL):
        if found := _tips(listed, name, remote):
            return Branch(name, found)
    if found := tips(jj, MAIN_WORKSPACE, remote):
        return Branch(MAIN_WORKSPACE, found)
    raise TreewardError("this repository has no commits yet; make one with `jj commit`, then try again")


def ensure(jj: Jj, name: str, revision: str) -> None:
    """Make the local bookmark if there is none. jj would refuse to push one that ignored the remote's."""
    listed = _named(jj, name)
    if any(each.remote is None for each in listed):
        return
    jj.record("bookmark", "set", "-r", revision, quoted(name))
    here = jj.ids(revision) if listed else []
    for each in listed:
        if each.remote not in (None, "git") and each.commits == here:
            jj.record(
                "bookmark", "track", f"exact:{quoted(name)}", f"--remote=exact:{quoted(str(each.remote))}"
            )
