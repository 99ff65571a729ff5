"""Sparing a walk of a slot's files, where the user has turned on git's own file monitor.

A note in the slot's git directory holds what `git status` last printed, and the daemon's token from just
before. The daemon says which paths have changed since, and only those are looked at again. We ask it
ourselves, because git would need the untracked cache for this, and would keep its token in the index.
"""

import json
import os
import socket
import zlib
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from treeward import files
from treeward.errors import VcsError
from treeward.process import tags
from treeward.vcs import trees
from treeward.vcs.git.command import Git, joined, split
from treeward.vcs.git.state import status
from treeward.vcs.git.state.status import MONITOR_SOCKET
from treeward.vcs.git.state.tree import Tree
from treeward.vcs.runner import outputs

_PATIENCE = 3.0  # the daemon itself waits a second for the kernel's events
_FEW_FOLDERS = 20
_NO_LOCKS = {"GIT_OPTIONAL_LOCKS": "0"}


class Note(NamedTuple):
    token: str = ""
    # On Linux the daemon does not watch a folder that was moved in, and misnames what is below one that was
    # renamed. So each folder that has appeared in its lifetime is looked at every time.
    folders: tuple[str, ...] = ()
    complete: bool = False  # we have followed this daemon from its start, so `folders` lacks none
    rules: int = 0
    index_stamp: str = ""
    report: str = ""


class Watch:
    """One look at a slot. Call `begin` before anything is read, so that no change can fall in between."""

    def __init__(self, tree: Tree, untracked: str) -> None:
        self._tree = tree
        self._untracked = untracked
        self._file = f"{tree.git_dir}/treeward-monitor-{untracked}"
        self._old = self._now = Note()
        self._events: list[str] | None = None

    def begin(self, *, start: bool, strict: bool) -> bool:
        """False if the monitor cannot help. If `strict`, a daemon that may have blind spots is replaced."""
        tree = self._tree
        entries = (each.partition("\n") for each in tree.git.fields("config", "-z", "--list"))
        settings = [(key, value if has_value else "true") for key, has_value, value in entries]
        theirs = [value for key, value in settings if key == "core.fsmonitor"][:-1]  # the last is our own
        if not theirs or theirs[-1].lower() not in ("true", "yes", "on", "1"):
            return False
        old = self._old = self._read()
        token, events = _ask(tree.git_dir, old.token)
        complete = old.complete and events is not None
        appeared = trees.outermost([*old.folders, *(events or ())])
        folders = [path for path in appeared if path and trees.is_directory(tree.path, path)]
        worn = strict and (not complete or len(_unignored(folders, old.report)) > _FEW_FOLDERS)
        # Inside a lease or a reaper's run, a new daemon would be one of its leaks.
        if (worn or not token) and start and not os.environ.get(tags.VARIABLE):
            stop(tree)
            complete, folders = _daemon(tree, "start"), []
            token, events = _ask(tree.git_dir, "")
        self._events = events if complete or not strict else None
        self._now = Note(token, tuple(folders), complete, _rules(tree, settings), _index_stamp(tree))
        return bool(token)

    def recall(self) -> bytes | None:
        """What `git status` would print now, or None if only a walk can tell."""
        old, now = self._old, self._now
        if self._events is None or not old.report or old.rules != now.rules:
            return None
        try:
            report = self._updated(os.fsencode(old.report), self._events)
        except VcsError:  # the walk gets past it, or explains it
            return None
        if report is not None:
            self.remember(report)
        return report

    def remember(self, report: bytes) -> None:
        """An empty report keeps only our place in the daemon's history."""
        note = self._now._replace(report=os.fsdecode(report))
        if note == self._old:
            return
        # Not synced, since no token outlasts a power cut.
        draft = f"{self._file}.{os.urandom(6).hex()}"
        try:
            with open(draft, "x") as file:
                json.dump(note, file)
            os.replace(draft, self._file)
        except OSError:
            with suppress(OSError):
                os.unlink(draft)

    def _read(self) -> Note:
        try:
            note = Note(*json.loads(files.read_bytes(self._file) or b""))
            return note._replace(folders=tuple(note.folders))
        except (ValueError, TypeError):
            return Note()

    def _updated(self, report: bytes, events: list[str]) -> bytes | None:
        tree, before = self._tree, status.parse(report)
        head, ref = tree.git.lines("rev-parse", "HEAD", "--symbolic-full-name", "HEAD", "--")[:2]
        ignored = {path[:-1] for path in before.ignored if path.endswith("/")}
        paths = [path for path in events if ignored.isdisjoint(trees.parents(path))]
        paths += _unignored(self._now.folders, self._old.report)
        if (head, self._now.index_stamp) != (before.head, self._old.index_stamp):
            # Any other path was the same in HEAD, in the index and on disk, and still is.
            names = ("-z", "--name-only", "--no-renames", "--ignore-submodules=none")
            index, staged, committed = outputs(
                tree.git.start(*status.INDEX_FLAGS),
                tree.git.start("diff-index", "--cached", *names, head, "--"),
                tree.git.start("diff-tree", "-r", *names, before.head, head, "--"),
            )
            if not status.is_plain(index):
                return None
            paths += [*split(staged), *split(committed), *(change.path for change in before.changes)]
        if any(path in ("", ".git") or path.rpartition("/")[2] in status.RULE_FILES for path in paths):
            return None
        whole = ignored | {path[:-1] for path in before.untracked if path.endswith("/")}
        paths = trees.outermost([self._widened(path, whole) for path in trees.outermost(paths)])
        # Where case is ignored, the daemon may spell a path otherwise than the index does.
        if len(paths) > status.FEW_PATHS or (paths and os.path.lexists(f"{tree.path}/.GIT")):
            return None
        wanted, fresh = set(paths), []
        if paths:
            look = ("--literal-pathspecs", *status.walk_arguments(self._untracked), "--", *paths)
            found = tree.git.run(*look, variables=_NO_LOCKS)
            fresh = _entries(found)
            if status.parse(found).head != head or not all(_is_among(each, wanted) for each in fresh):
                return None
        kept = [each for each in _entries(report) if not _is_among(each, wanted)]
        branch = "(detached)" if ref == "HEAD" else ref.removeprefix("refs/heads/")
        return joined([f"# branch.oid {head}", f"# branch.head {branch}", *sorted(kept + fresh, key=_path)])

    def _widened(self, path: str, whole: set[str]) -> str:
        """git reports on some folders only as a whole, and on any repository."""
        path = f"{path}/".partition("/.git/")[0].rstrip("/")
        around = sorted(trees.parents(path), key=len)
        root = self._tree.path
        return next((up for up in around if up in whole or os.path.lexists(f"{root}/{up}/.git")), path)


def stop(tree: Tree) -> None:
    if os.path.lexists(f"{tree.git_dir}/{MONITOR_SOCKET}"):
        _daemon(tree, "stop")


def _daemon(tree: Tree, order: str) -> bool:
    """It runs outside the slot and without a worker's mark, so that nobody waits for it or ends it."""
    try:
        place = {"GIT_WORK_TREE": tree.path}
        Git("/", tree.git_dir).run("fsmonitor--daemon", order, variables=place, foreign=True)
    except VcsError:
        return False
    return True


def _ask(git_dir: str, token: str) -> tuple[str, list[str] | None]:
    """The daemon's new token, or "", and the paths changed since `token`, or None if it does not know."""
    question = token.encode() or b"builtin:none:0"
    answer = bytearray()
    try:
        with socket.socket(socket.AF_UNIX) as link:
            link.settimeout(_PATIENCE)
            _connect(link, git_dir)
            link.sendall(b"%04x%b0000" % (len(question) + 4, question))
            with link.makefile("rb") as stream:
                while length := int(stream.read(4), 16):  # an answer that was cut short raises here
                    answer += stream.read(length - 4)
    except (OSError, ValueError):
        return "", None
    new, *paths = split(bytes(answer)) or [""]
    return new, None if "/" in paths or not new else [path.rstrip("/") for path in paths]


def _connect(link: socket.socket, git_dir: str) -> None:
    # A socket's address holds about a hundred bytes, and Linux has a short name for any open directory.
    directory = os.open(git_dir, os.O_RDONLY)
    try:
        short = f"/proc/self/fd/{directory}"
        link.connect(f"{short if os.path.isdir(short) else git_dir}/{MONITOR_SOCKET}")
    finally:
        os.close(directory)


def _rules(tree: Tree, settings: list[tuple[str, str]]) -> int:
    """A checksum of what shapes git's answer from outside the checkout, where the daemon does not look."""
    named, info = dict(settings), f"{tree.git_dir}/../../info"
    personal = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
    paths = (
        named.get("core.excludesfile", f"{personal}/git/ignore"),
        named.get("core.attributesfile", f"{personal}/git/attributes"),
        *(f"{info}/exclude", f"{info}/attributes", f"{tree.git_dir}/info/sparse-checkout"),
    )
    contents = [files.read_bytes(os.path.join(tree.path, os.path.expanduser(path))) for path in paths]
    relevant = [each for each in settings if not each[0].startswith(("branch.", "remote."))]
    return zlib.crc32(ascii((tree.path, relevant, contents)).encode())


def _index_stamp(tree: Tree) -> str:
    found = os.stat(f"{tree.git_dir}/index")
    return f"{found.st_ino} {found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"


def _unignored(folders: Iterable[str], report: str) -> list[str]:
    ignored = {each[2:-1] for each in report.split("\0") if each.startswith("! ") and each.endswith("/")}
    return [path for path in folders if ignored.isdisjoint([path, *trees.parents(path)])]


def _entries(report: bytes) -> list[str]:
    return [each for each in split(report) if each[0] != "#"]


def _path(entry: str) -> str:
    return entry.split(" ", {"1": 8, "u": 10}.get(entry[0], 1))[-1].rstrip("/")


def _is_among(entry: str, paths: set[str]) -> bool:
    path = _path(entry)
    return not paths.isdisjoint([path, *trees.parents(path)])
