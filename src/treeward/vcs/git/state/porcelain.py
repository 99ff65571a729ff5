"""Reading what `git status` prints, in the second version of its format for programs."""

from typing import Any, NamedTuple

from treeward.vcs.git.command import Git, split

STATUS = ("status", "--porcelain=v2", "-z", "--no-renames")
ABSENT = "000000"  # the mode of a path that is not there


class Change(NamedTuple):
    path: str
    staged: str  # git's letter for HEAD against the index, or "."
    unstaged: str
    entries: list[str]  # the index's "mode object stage" for this path
    index_mode: str  # "" in a conflict, where each stage has its own
    file_mode: str

    @property
    def only_content(self) -> bool:
        """Whether it is a regular file whose content, and nothing else, differs from the index's."""
        is_edited = self.staged == "." and self.unstaged == "M"
        return is_edited and self.index_mode == self.file_mode and self.file_mode.startswith("100")


class Report(NamedTuple):
    head: str  # this and `branch` are "" unless `--branch` was given
    branch: str
    changes: list[Change]
    untracked: list[str]
    ignored: list[str]


def ask(git: Git, *flags: str, **options: Any) -> Report:
    return parse(git.run(*STATUS, *flags, **options))


def parse(output: bytes) -> Report:
    headers = {}
    changes, untracked, ignored = [], [], []
    for line in split(output):
        kind, _, rest = line.partition(" ")
        if kind == "#":
            name, _, value = rest.partition(" ")
            headers[name] = value
        elif kind == "?":
            untracked.append(rest)
        elif kind == "!":
            ignored.append(rest)
        elif kind == "1":
            changes.append(_ordinary(rest))
        elif kind == "u":
            changes.append(_unmerged(rest))
    head, branch = headers.get("branch.oid", ""), headers.get("branch.head", "")
    return Report(
        "" if head == "(initial)" else head,
        "" if branch == "(detached)" else branch,
        changes,
        untracked,
        ignored,
    )


def _ordinary(line: str) -> Change:
    letters, _submodule, _head_mode, mode, file_mode, _head_blob, blob, path = line.split(" ", 7)
    entries = [] if mode == ABSENT else [f"{mode} {blob} 0"]
    return Change(path, letters[0], letters[1], entries, mode, file_mode)


def _unmerged(line: str) -> Change:
    _letters, _submodule, *words, path = line.split(" ", 9)
    modes, file_mode, blobs = words[:3], words[3], words[4:]
    stages = zip(modes, blobs, (1, 2, 3), strict=True)
    entries = [f"{mode} {blob} {stage}" for mode, blob, stage in stages if mode != ABSENT]
    return Change(path, "U", "U", entries, "", file_mode)
