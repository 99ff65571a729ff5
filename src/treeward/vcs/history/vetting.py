"""Finding what would work in a task's worktree, and for nobody else: links and submodule commits."""

import os
import tempfile
from collections.abc import Iterator
from typing import Any, NamedTuple

from treeward import files
from treeward.errors import VcsError
from treeward.vcs import gitmodules, layout, markers
from treeward.vcs.git import queries
from treeward.vcs.git.command import Git
from treeward.vcs.git.remotes import FETCH
from treeward.vcs.git.state.tree import GITLINK
from treeward.vcs.protocol import Inspection

_LINK = "120000"


class Entry(NamedTuple):
    """A path's content after a change."""

    path: str
    mode: str
    content: str
    earlier: str  # the commit that it pinned before, if it was a submodule already


class Pin(NamedTuple):
    path: str
    commit: str
    is_declared: bool = True  # .gitmodules says where its repository is


def changed_entries(git: Git, old: str, new: str) -> list[Entry]:
    fields = git.fields("diff-tree", *queries.EVERY_CHANGE, "--raw", old, new) if old != new else []
    rows = zip(map(str.split, fields[::2]), fields[1::2], strict=True)
    return [Entry(path, row[1], row[3], row[2] if row[0] == f":{GITLINK}" else "") for row, path in rows]


def links_into_checkouts(git: Git, root: str, entries: list[Entry]) -> dict[str, str]:
    """Each link that leads to one of this clone's checkouts by where that happens to be, with its target."""
    found = {}
    for entry in entries:
        if entry.mode != _LINK:
            continue
        target = os.fsdecode(git.run("cat-file", "blob", entry.content))
        inner = os.path.normpath(os.path.join(os.path.dirname(entry.path), target))
        if inner.startswith(("/", "../")):
            # The last step may be a link itself, to anywhere.
            parent, name = os.path.split(os.path.normpath(os.path.join(root, inner)))
            places = (f"{files.real_path(parent)}/{name}", files.real_path(f"{parent}/{name}"))
            checkouts = [each for each in layout.worktrees_of(root) if each != root or inner[0] == "/"]
            if any(files.within(place, each) for place in places for each in checkouts):
                found[entry.path] = target
    return found


def stale_submodules(seen: Inspection) -> list[str]:
    """Those whose checkouts have not followed their pins, as after a rebase. `-m` would move those back."""
    found = []
    for change in seen.detail.changes:
        inner = seen.detail.submodules.get(change.path)
        pin = change.entries[0].split()[1] if inner and change.entries else ""
        if pin and pin != inner.head and change.staged == ".":
            git = inner.detail.tree.git
            if not git.resolve(f"{pin}^{{commit}}") or git.succeeds(
                "merge-base", "--is-ancestor", inner.head, pin
            ):
                found.append(change.path)
    return found


def submodules_around(seen: Inspection, paths: list[str]) -> list[str]:
    """Those that have any of the paths inside them."""
    return [name for name in seen.detail.submodules if any(path.startswith(f"{name}/") for path in paths)]


def has_pins(entries: list[Entry]) -> bool:
    return any(entry.mode == GITLINK for entry in entries)


def unfetchable_pins(
    git: Git, commit: str, entries: list[Entry], root: str, lender: str, limits: dict[str, Any]
) -> Iterator[Pin]:
    """The submodule commits that their remotes lack. Those that the checkout `lender` has are passed over."""
    pins = [entry for entry in entries if entry.mode == GITLINK]
    declared = {each.path: each for each in gitmodules.in_commit(git, commit)} if pins else {}
    for path, _, pin, earlier in pins:
        if path not in declared:
            yield Pin(path, pin, is_declared=False)
            continue
        if lender and _having(f"{lender}/{path}", pin):
            continue
        inner = _having(f"{root}/{path}", pin)
        if not (inner and not inner.run("rev-list", "-n", "1", pin, "--not", "--remotes", "--")):
            # Its remote-tracking refs may be old, and a pin may be on a tag alone.
            url = inner.line("ls-remote", "--get-url", ok=(0, 128)) if inner else _url(git, declared[path])
            if not _serves(url, pin, root, limits):
                yield Pin(path, pin)
                continue
        if inner:
            old = inner.resolve(f"{earlier}^{{commit}}") if earlier else ""
            old = old or queries.empty_tree(inner)
            nested = (
                changed_entries(inner, old, pin),
                f"{root}/{path}",
                lender and f"{lender}/{path}",
                limits,
            )
            for each in unfetchable_pins(inner, pin, *nested):
                if each.is_declared:  # anything else is that project's own affair
                    yield each._replace(path=f"{path}/{each.path}")


def _url(git: Git, submodule: gitmodules.Declared) -> str:
    url = git.line("config", f"--default={submodule.url}", f"submodule.{submodule.name}.url")
    if url.startswith(("./", "../")):  # it starts from the outer repository's remote
        outer = git.line("ls-remote", "--get-url", ok=(0, 128)).rstrip("/")
        for step in url.split("/"):
            outer = outer.rpartition("/")[0] if step == ".." else outer if step == "." else f"{outer}/{step}"
        return outer
    return url


def _having(place: str, commit: str) -> Git | None:
    """git in the submodule that is checked out there, if that has the commit."""
    is_there = os.path.isdir(place) and markers.is_repository(os.listdir(place))
    return Git(place) if is_there and Git(place).resolve(f"{commit}^{{commit}}") else None


def _serves(url: str, commit: str, place: str, limits: dict[str, Any]) -> bool:
    """Fetch it into an empty repository, as `git submodule update` would in another clone."""
    with tempfile.TemporaryDirectory(prefix="treeward-") as empty:
        try:
            Git(empty).run(
                "init", "--quiet", "--bare", f"--object-format=sha{1 if len(commit) == 40 else 256}"
            )
            fetch = (*FETCH, "--no-tags", "--depth=1", "--end-of-options", url, commit)
            # The URL may come from the repository, so it gets only the protocols that a submodule gets.
            Git(place, empty).run(*fetch, variables={"GIT_PROTOCOL_FROM_USER": "0"}, foreign=True, **limits)
        except VcsError:
            return False
    return True
