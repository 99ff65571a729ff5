"""Paths that a session wants to write: where each leads, and whether it is temporary or can be granted."""

import errno
import os
import shlex
import stat
from fnmatch import fnmatchcase

from treeward import files, text, writers
from treeward.errors import TreewardError
from treeward.vcs import layout

MAX_PATH = 4096
MAX_TYPED = 1 << 18


def absolute(path: str, cwd: str) -> str:
    if not path or "\0" in path:
        raise TreewardError("a path is empty or contains a NUL")
    if len(path) > MAX_PATH:
        raise TreewardError(f"a path is longer than {MAX_PATH} characters")
    try:
        os.fsencode(path)
    except UnicodeEncodeError:
        raise TreewardError(f"{text.printable(path)} is not a valid file name") from None
    return os.path.join(cwd, path)


def resolve(path: str, cwd: str) -> str:
    """Where a write to `path` would land."""
    existing = whole = absolute(path, cwd)
    while not os.path.lexists(existing) and existing != os.path.dirname(existing):
        existing = os.path.dirname(existing)
    if not os.path.exists(existing):
        raise TreewardError(f"{text.short_path(existing)} is a symlink that leads nowhere")
    return files.real_path(whole)


def reachable(path: str) -> str:
    """The real path, or its nearest parent that we may examine, as for `sudo rm -r data/owned-by-root`."""
    while True:
        try:
            layout.root_of(real := files.real_path(path))
            return real
        except OSError as error:
            if error.errno not in (errno.EACCES, errno.ELOOP, errno.ENAMETOOLONG) or path == "/":
                raise
            path = os.path.dirname(path)


def split_typed(line: str) -> list[str]:
    """The words of a command typed into an agent. Quotes and backslashes count; nothing is expanded."""
    if len(line) > MAX_TYPED:
        raise TreewardError("the arguments are too long")
    try:
        return shlex.split(line)
    except ValueError:
        raise TreewardError("the arguments have an unclosed quote, or end in a backslash") from None


def typed(path: str, cwd: str) -> str:
    """Resolve a path that a person typed where no shell expands `~`."""
    return resolve(os.path.expanduser(path) if path == "~" or path.startswith("~/") else path, cwd)


def require_root(path: str) -> str:
    """`path`, if it is the canonical root of a worktree."""
    root = layout.root_of(files.real_path(path))
    if root != path:
        inside = f"; it is inside {text.short_path(root)}" if root else ""
        raise TreewardError(f"{text.short_path(path)} is not the root of a worktree{inside}")
    return path


def as_grant(path: str) -> str:
    """How a grant spells the resolved `path`: a folder ends in a slash."""
    return os.path.join(path, "") if os.path.isdir(path) else path


def require_grantable(path: str) -> str:
    """`path`, if it is canonical and outside git: a folder, a regular file with one link, or a new name."""
    problem = _place_problem(path)
    if not (problem or os.path.isdir(os.path.dirname(path))):
        problem = "is not a folder" if path.endswith("/") else "is in a directory that does not exist"
    if path.endswith("/") and files.within(files.real_path(writers.state_directory()), path):
        problem = problem or "is too much to grant at once; name a folder inside it"
    if problem:
        raise TreewardError(f"{text.short_path(path)} {problem}")
    return path


def is_granted(target: str, grants: list[str]) -> bool:
    """Whether a grant covers `target`, which is outside git. Raises if it has become unfit to write."""
    if target in grants:
        return bool(require_grantable(target))
    if not any(each.endswith("/") and f"{target}/".startswith(each) for each in grants):
        return False
    if problem := _place_problem(as_grant(target)):
        raise TreewardError(f"{text.short_path(target)} {problem}")
    return True


def grant_named(path: str, cwd: str, grants: list[str]) -> str:
    """The grant that a person means by `path`, even if a symlink has taken its place since."""
    literal = os.path.normpath(absolute(os.path.expanduser(path), cwd))
    for name in (literal, files.real_path(literal)):
        for grant in (name, f"{name}/"):
            if grant in grants:
                return grant
    listed = ", ".join(map(text.short_path, grants)) or "none"
    raise TreewardError(
        f"{text.short_path(literal)} has no grant of its own. This session's grants: {listed}"
    )


def _place_problem(path: str) -> str:
    directory, name = os.path.split(path)
    if files.has_symlink(path if name else directory):
        return "leads through a symlink to another place"
    if root := layout.root_of(directory):
        return f"is inside the worktree {text.short_path(root)}"
    if layout.is_git_name(name) or ".git" in directory.split("/") or layout.in_git_directory(directory):
        return "is, or could become, part of a git repository"
    if is_guard_state(path):
        return "is part of the guard's own state"
    if not (name and os.path.lexists(path)):
        return ""
    status = os.lstat(path)
    if not stat.S_ISREG(status.st_mode):
        return "is not a regular file"
    return "has other hard links" if status.st_nlink != 1 else ""


def is_guard_state(path: str) -> bool:
    return files.within(path, files.real_path(writers.state_directory()))


def is_temporary(path: str) -> bool:
    """Whether `path` is below a temp directory. One that contains the home directory does not count."""
    home = files.real_path(os.path.expanduser("~"))
    directories = {files.real_path(name) for name in (os.environ.get("TMPDIR") or "/tmp", "/tmp")}
    return any(files.within(path, place) and not files.within(home, place) for place in directories)


def matches(path: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(path, pattern) for pattern in patterns)


def covers(pattern: str, path: str) -> bool:
    """Whether a shell's glob matches `path` or a directory above it."""
    parts, names = pattern.rstrip("/").split("/"), path.split("/")
    return len(parts) <= len(names) and all(
        part == name or (matches(name, (part,)) and (part.startswith(".") or not name.startswith(".")))
        for part, name in zip(parts, names, strict=False)
    )
