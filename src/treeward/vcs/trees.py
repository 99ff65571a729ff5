"""Walking a working tree by relative path, without ever following a symlink out of it.

shutil and tempfile are imported where they are used. They take 2 ms to load, and a plain `get` needs neither.
"""

import filecmp
import os
import stat
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from threading import Event

from treeward import files, mounts, threads

_DELETERS = 8
_SMALL = 1 << 20  # bytes


def parents(path: str) -> Iterator[str]:
    """The directories that lead to `path`, outermost first."""
    end = path.find("/")
    while end > 0:
        yield path[:end]
        end = path.find("/", end + 1)


def folders(paths: Iterable[str]) -> set[str]:
    """The directories that lead to any of `paths`."""
    nearest = {path[: path.rfind("/") + 1] for path in paths}
    return {parent for each in nearest for parent in parents(each)}


def occupant(root: str, path: str) -> str | None:
    """What a write to `path` would replace: itself, or a file where it needs a directory."""
    for step in (*parents(path), path):
        try:
            if not stat.S_ISDIR(os.lstat(f"{root}/{step}").st_mode):
                return step
        except FileNotFoundError:
            return None
    return path


def exists(root: str, path: str) -> bool:
    return occupant(root, path) == path


def look_at(root: str, paths: Iterable[str]) -> Iterator[tuple[str, os.stat_result | None]]:
    """Each path with its `lstat` if it `exists`. The way to a directory is checked once for all its files."""
    reachable = {"": True}
    for path in paths:
        if (parent := path.rpartition("/")[0]) not in reachable:
            reachable[parent] = is_directory(root, parent)
        try:
            found = os.lstat(f"{root}/{path}") if reachable[parent] else None
        except FileNotFoundError:
            found = None
        yield path, found


def present(root: str, paths: Iterable[str]) -> list[str]:
    return [path for path, found in look_at(root, paths) if found]


def is_directory(root: str, path: str) -> bool:
    return exists(root, path) and files.is_directory(f"{root}/{path}")


def leaves(root: str, path: str) -> Iterator[str]:
    """Everything at or below `path` that is not a directory."""
    pending = [path]
    while pending:
        path = pending.pop()
        if files.is_directory(f"{root}/{path}"):
            pending += (f"{path}/{name}" for name in os.listdir(f"{root}/{path}"))
        else:
            yield path


def walk(
    root: str,
    paths: Iterable[str],
    passed_over: Callable[[str], bool] = lambda path: False,
    *,
    files_only: bool = False,
) -> Iterator[tuple[str, os.stat_result]]:
    """All that is at or below `paths` and can be read, in a fixed order."""
    level = starts(root, paths)
    directories: list[str] = []
    while True:
        for path, found in level:
            if stat.S_ISDIR(found.st_mode):
                directories.append(path)
                if files_only:
                    continue
            yield path, found
        if not directories:
            return
        level = [entry for entry in entries(root, directories.pop()) if not passed_over(entry[0])]


def walk_checkout(root: str, passed_over: Container[str]) -> Iterator[tuple[str, os.stat_result]]:
    """`walk`, for all of a checkout but its metadata and that of its submodules."""

    def is_passed_over(path: str) -> bool:
        return path in passed_over or f"/{path}".endswith(("/.git", "/.jj"))

    return walk(root, (name for name in os.listdir(root) if not is_passed_over(name)), is_passed_over)


def starts(root: str, paths: Iterable[str]) -> list[tuple[str, os.stat_result]]:
    """Where a walk begins: those of `paths` that can be seen, in order."""
    found = []
    for path in sorted(paths):
        with suppress(OSError):
            found.append((path, os.lstat(f"{root}/{path}")))
    return found


def entries(root: str, directory: str) -> list[tuple[str, os.stat_result]]:
    """What can be seen in one directory, in order."""
    # Through a descriptor, the kernel does not resolve the whole path again for each file.
    try:
        descriptor = os.open(f"{root}/{directory}", os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return []
    found = []
    try:
        for name in sorted(os.listdir(descriptor)):
            try:  # noqa: SIM105 - contextlib would slow a walk of 100,000 files
                found.append((f"{directory}/{name}", os.lstat(name, dir_fd=descriptor)))
            except (FileNotFoundError, PermissionError):
                pass
    finally:
        os.close(descriptor)
    return found


def in_the_way(root: str, paths: Iterable[str]) -> list[str]:
    """The files that writing all of `paths` would replace."""
    occupants = {found for path in paths if (found := occupant(root, path))}
    return [leaf for path in sorted(occupants) for leaf in leaves(root, path)]


def outermost(paths: Iterable[str]) -> list[str]:
    """The paths, sorted, without trailing slashes and without those that lie inside another."""
    unique = {path.rstrip("/") for path in paths}
    inside = _lies_in(unique)
    return sorted(path for path in unique if not inside(path))


def among(paths: Iterable[str], tops: Iterable[str]) -> Iterator[str]:
    """The paths that are at or below one of `tops`."""
    wanted = set(tops)
    inside = _lies_in(wanted)
    return (path for path in paths if path in wanted or inside(path))


def _lies_in(tops: set[str]) -> Callable[[str], bool]:
    """Tells whether a path is below one of `tops`, working that out once for each directory."""
    known: dict[str, bool] = {}

    def inside(path: str) -> bool:
        if (directory := path[: path.rfind("/") + 1]) not in known:
            known[directory] = not tops.isdisjoint(parents(directory))
        return known[directory]

    return inside


def outside(paths: Iterable[str], tops: Iterable[str]) -> list[str]:
    """The paths that `among` leaves out, in order."""
    distinct = set(paths)
    return sorted(distinct.difference(among(distinct, tops)))


def cover(untracked: Iterable[str], each_file: Iterable[str], ignored: Iterable[str]) -> list[str]:
    """`each_file`, shortened: an `untracked` directory with no ignored file replaces the files in it."""
    mixed = {parent for path in ignored for parent in parents(path.rstrip("/"))}
    return outermost([*(path for path in untracked if path.rstrip("/") not in mixed), *each_file])


def scratch_directory() -> AbstractContextManager[str]:
    """A temporary directory for a `with` block."""
    import tempfile

    return tempfile.TemporaryDirectory(prefix="treeward-")


def remove(path: str) -> None:
    """Delete a file, a link or a whole tree, read-only directories included."""
    if not files.is_directory(path):
        files.remove_file(path)
        return
    import shutil

    mounts.require_none(os.path.dirname(path), [os.path.basename(path)])
    try:
        # The disk takes several deletions at once. What is left, or fails, is the last call's to report.
        threads.each(lambda part: shutil.rmtree(part, ignore_errors=True), _branches(path), _DELETERS)
        shutil.rmtree(path)
    except PermissionError:
        open_all(path)
        shutil.rmtree(path, ignore_errors=True)  # all that is ours, whatever else is in it
        if os.path.lexists(path):
            shutil.rmtree(path)


def _branches(top: str) -> list[str]:
    """Directories below `top`, none inside another, from the first level that has enough to share out."""
    level = [top]
    while level and len(level) < _DELETERS:
        inner = (entry for directory in level for entry in list(os.scandir(directory)))
        level = [entry.path for entry in inner if entry.is_dir(follow_symlinks=False)]
    return level


def open_up(directory: str) -> bool:
    """Let a directory of our own be listed and changed. True if that took a change of its mode."""
    with suppress(OSError):  # if it matters, what follows fails and names the file
        mode = os.lstat(directory).st_mode
        if stat.S_ISDIR(mode) and mode & stat.S_IRWXU != stat.S_IRWXU:
            os.chmod(directory, mode | stat.S_IRWXU)
            return True
    return False


def open_way(root: str, paths: Iterable[str]) -> bool:
    """Open up the directories that lead to `paths`. They stay open, since git writes there next."""
    opened = open_up(root)
    for parent in sorted(folders(paths)):
        with suppress(PermissionError):
            opened |= exists(root, parent) and open_up(f"{root}/{parent}")
    return opened


def foreign_folders(root: str, paths: Iterable[str]) -> list[str]:
    """The folders of other users, such as a container makes, that stand in the way of moving `paths`."""
    steps = {step for path in paths for step in (*parents(path), path)}
    shut = (step for step in steps if not os.access(f"{root}/{step}", os.W_OK))
    found = (
        step for step in shut if os.path.isdir(f"{root}/{step}") and not os.path.islink(f"{root}/{step}")
    )
    return outermost(step for step in found if os.lstat(f"{root}/{step}").st_uid != os.geteuid())


def open_all(top: str) -> None:
    open_up(top)
    for directory, names, _ in os.walk(top):
        for name in names:
            open_up(f"{directory}/{name}")


def remove_files(root: str, paths: list[str]) -> None:
    """Delete those that are files or links, and the directories that this leaves empty."""
    if paths:
        open_way(root, paths)
    for path, found in look_at(root, paths):
        if found and not stat.S_ISDIR(found.st_mode):
            files.remove_file(f"{root}/{path}")
    remove_empty_parents(root, paths)


def remove_empty_parents(root: str, paths: Iterable[str]) -> None:
    for parent in sorted(folders(paths), reverse=True):
        if exists(root, parent):
            remove_if_empty(f"{root}/{parent}")


def remove_if_empty(directory: str) -> None:
    with suppress(OSError):
        os.rmdir(directory)


def copy(source: str, destination: str, unreadable: list[str] | None = None) -> None:
    """Copy a file, a link or a tree with its modes and times. Sockets and pipes hold nothing to copy.

    Given the list `unreadable`, it notes there what it may not read, and goes on.
    """
    import shutil

    if unreadable is not None and not _is_readable(source):
        unreadable.append(source)
        return
    mode = (found := os.lstat(source)).st_mode
    if stat.S_ISDIR(mode):
        os.makedirs(destination, exist_ok=True)
        open_up(destination)
        for name in os.listdir(source):
            copy(f"{source}/{name}", f"{destination}/{name}", unreadable)
    elif stat.S_ISLNK(mode):
        os.symlink(os.readlink(source), destination)
    elif not stat.S_ISREG(mode):
        return
    elif not files.clone(source, destination):
        (_copy_small if found.st_size < _SMALL else shutil.copyfile)(source, destination)
    shutil.copystat(source, destination, follow_symlinks=False)


def _copy_small(source: str, destination: str) -> None:
    """A failed clone leaves an empty file. Were that emptied again, ext4 would write it out at once."""
    writing = os.O_WRONLY | os.O_CREAT
    with open(source, "rb", 0) as reader, open(os.open(destination, writing, 0o600), "wb") as writer:
        if writer.write(reader.read()) < os.fstat(writer.fileno()).st_size:
            writer.truncate()


def is_same(one: str, other: str) -> bool:
    """Whether two files or links have the same mode and content."""
    mode = os.lstat(one).st_mode
    if mode != os.lstat(other).st_mode:
        return False
    if stat.S_ISLNK(mode):
        return os.readlink(one) == os.readlink(other)
    filecmp.clear_cache()
    return stat.S_ISREG(mode) and filecmp.cmp(one, other, shallow=False)


def _is_readable(path: str) -> bool:
    needed = os.R_OK | os.X_OK if files.is_directory(path) else os.R_OK
    return os.access(path, needed) or os.path.islink(path)


def duplicate(source: str, destination: str, *, link: bool) -> None:
    """Durably copy one file, unless the destination exists. With `link`, share it where that is possible."""
    if os.path.lexists(destination):
        return
    os.makedirs(os.path.dirname(destination), exist_ok=True)
    if link:
        with suppress(OSError):
            os.link(source, destination)
            return
    if stat.S_IFMT(os.lstat(source).st_mode) not in (stat.S_IFREG, stat.S_IFLNK, stat.S_IFDIR):
        return  # sockets and pipes hold nothing to copy
    with files.Draft(destination) as draft:
        copy(source, draft)
        if os.path.isfile(draft):
            files.sync(draft)


def size(top: str, unreadable: list[str] | None = None, until: Event | None = None) -> int:
    """The bytes in a tree, as far as can be seen, or as were seen `until` that was set.

    Given the list `unreadable`, it notes there what it may not read.
    """

    def note(path: str) -> None:
        if unreadable is not None and not _is_readable(path) and os.path.lexists(path):
            unreadable.append(path)

    note(top)
    with suppress(OSError):
        if not stat.S_ISDIR((found := os.lstat(top)).st_mode):
            return found.st_size
    total, pending = 0, [top]
    while pending and not (until and until.is_set()):
        path = pending.pop()
        with suppress(OSError):
            # By a descriptor, the kernel need not follow the whole path again for each file.
            directory = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
            try:
                inner = list(os.scandir(directory))
                if unreadable is not None:
                    for entry in inner:
                        note(f"{path}/{entry.name}")
                for entry in inner:
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(f"{path}/{entry.name}")
                    else:
                        total += entry.stat(follow_symlinks=False).st_size
            finally:
                os.close(directory)
    return total
