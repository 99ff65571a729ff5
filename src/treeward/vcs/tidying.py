"""Undoing what no status shows: a holder's changes of mode, and their empty folders.

A checkout has a note of when it was last as a new one would be. Only what has changed since is looked at.
"""

import json
import os
import stat
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import NamedTuple

from treeward import files, mounts
from treeward.vcs import trees

_NOTE = "treeward-tidy"
_HELD = "treeward-held"
_DEEPEST = 200


class Note(NamedTuple):
    since: int  # in nanoseconds, by the filesystem's clock; 0 if it is not known
    commit: str  # the files were as its attributes have them written
    mode: int  # a new folder's
    kept: dict[str, int]  # the mode of each path that hooks and steps have left so, or left empty


class Findings(NamedTuple):
    modes: dict[str, int]  # the right one for each path that has another
    empty: list[str]  # innermost first


def read(root: str, private: str) -> Note:
    with suppress(OSError, ValueError, TypeError), open(f"{private}/{_NOTE}", "rb") as file:
        commit, mode, kept = json.load(file)
        modes = {str(path): int(each) for path, each in dict(kept).items()}
        return Note(os.fstat(file.fileno()).st_mtime_ns, str(commit), int(mode), modes)
    return Note(0, "", os.stat(root).st_mode & 0o777 | stat.S_IRWXU, {})


def write(private: str, note: Note) -> None:
    """With no `since`, it is dated now. It is not synced, since its loss only costs a look at every file."""
    with suppress(OSError):  # a return is how a full disk is mended
        with open(f"{private}/{_NOTE}", "wb") as file:
            file.write(json.dumps([note.commit, note.mode, note.kept]).encode())
        if note.since:
            os.utime(f"{private}/{_NOTE}", ns=(note.since, note.since))


def note_holder(private: str) -> None:
    with open(f"{private}/{_HELD}", "wb"):
        pass


def has_had_holder(private: str) -> bool:
    return os.path.lexists(f"{private}/{_HELD}")


def finish(private: str, note: Note) -> None:
    """The checkout is now as a new one would be."""
    write(private, note._replace(since=0))
    files.remove_file(f"{private}/{_HELD}")


def has_lost_set_up(root: str, private: str) -> bool:
    """Whether a folder or a mode that hooks had left is gone. It is then forgotten."""
    note = read(root, private)
    now = changed(root, note._replace(since=0), note.kept) if note.kept else {}
    kept = {
        path: mode for path, mode in note.kept.items() if path in now and now[path].st_mode & 0o777 == mode
    }
    if kept != note.kept:
        write(private, note._replace(kept=kept))
    return kept != note.kept


def changed(root: str, note: Note, paths: Iterable[str]) -> dict[str, os.stat_result]:
    found, top = {}, os.open(root, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for path in paths:
            try:
                status = os.lstat(path, dir_fd=top)
            except OSError:
                continue
            if status.st_ctime_ns >= note.since:
                found[path] = status
    finally:
        os.close(top)
    return found


def file_modes(note: Note, seen: dict[str, os.stat_result], executable: Collection[str]) -> dict[str, int]:
    wrong = {}
    for path, status in seen.items():
        mode = note.kept.get(path, note.mode if path in executable else note.mode & 0o666)
        if bool(mode & stat.S_IXUSR) != (path in executable) and path in note.kept:
            continue  # git may take that bit for a change
        if stat.S_ISREG(status.st_mode) and stat.S_IMODE(status.st_mode) != mode:
            wrong[path] = mode
    return wrong


def in_folders(
    root: str, note: Note, folders: Collection[str], submodules: Collection[str], ignored: Collection[str]
) -> Findings:
    """`folders` are the tracked ones. What is inside an ignored folder that has a file is its tool's."""
    around = {parent for path in ignored for parent in trees.parents(path.rstrip("/"))}
    known = {".", *folders, *around}.difference(submodules)
    found, passed, whole = Findings({}, []), {*known, *submodules}, set(ignored)
    for path, status in sorted(changed(root, note, known).items(), reverse=True):
        if not stat.S_ISDIR(status.st_mode):
            continue
        if status.st_mode & 0o777 != (mode := note.kept.get(path, note.mode)) and path not in around:
            found.modes[path] = mode | status.st_mode & stat.S_ISGID
        _gather_empty(root, path, note, passed, whole, found.empty)
    return found


def _gather_empty(
    root: str, path: str, note: Note, passed: Collection[str], ignored: Collection[str], empty: list[str]
) -> bool:
    """Add the folders at and below `path` that hold no file, and say whether it is one."""
    try:
        with os.scandir(f"{root}/{path}") as listing:
            entries = {each.name: each.is_dir(follow_symlinks=False) for each in listing}
    except OSError:
        return False
    prefix = "" if path == "." else f"{path}/"
    if (prefix and not {".git", ".jj"}.isdisjoint(entries)) or prefix.count("/") > _DEEPEST:
        return False
    is_ignored = any(f"{each}/" in ignored for each in (*trees.parents(path), path))
    is_empty, before = all(entries.values()), len(empty)
    for name in (name for name, is_folder in entries.items() if is_folder and name not in (".git", ".jj")):
        if is_ignored and not is_empty:
            break
        if prefix + name in passed:
            is_empty = is_empty and prefix + name in empty
        elif not _gather_empty(root, prefix + name, note, passed, ignored, empty):
            is_empty = False
    if is_ignored and not is_empty:
        del empty[before:]
    elif is_empty and prefix and path not in note.kept:
        empty.append(path)
        return True
    return False


def within_reach(root: str, paths: Collection[str]) -> list[str]:
    """Less those behind a link or a mount point, which belong to another place."""
    points = mounts.inside(root) if paths else []
    return [
        path
        for path in paths
        if (path == "." or trees.exists(root, path)) and not any(files.within(path, each) for each in points)
    ]


def mend(root: str, found: Findings) -> None:
    """What is another user's, or on a filesystem without modes, stays as it is."""
    for path in within_reach(root, found.modes):
        with suppress(OSError):
            os.chmod(f"{root}/{path}", found.modes[path])
    if empty := within_reach(root, found.empty):
        for path in reversed(empty):
            trees.open_up(f"{root}/{path}")
        for path in empty:
            trees.remove_if_empty(f"{root}/{path}")


def accept(root: str, private: str, note: Note, found: Findings) -> None:
    """What hooks and steps have done is part of the slot, and they may not run again."""
    now = changed(root, note._replace(since=0), [*found.modes, *found.empty])
    if now or not note.since:
        kept = note.kept | {path: status.st_mode & 0o777 for path, status in now.items()}
        write(private, note._replace(kept=kept))
