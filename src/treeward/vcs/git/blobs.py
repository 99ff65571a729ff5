"""Storing a checkout's files as objects, converted as `git hash-object` converts them."""

import os
from collections.abc import Sequence

from treeward import threads
from treeward.vcs.git import merging
from treeward.vcs.git.command import Git, joined
from treeward.vcs.git.merging import quoted
from treeward.vcs.git.state.status import CONVERTING, LINE_ENDINGS

_FEW = 50  # more than these are worth a pack
_BATCH, _LARGEST = 2000, 32 << 10  # files and bytes; together they bound the memory that is used


def store(git: Git, root: str, paths: Sequence[str], *, converts: bool) -> dict[str, bytes]:
    """The object for each of these regular files. `git` is aimed at their checkout, `root`."""
    found = _packed(git, root, paths, converts) if len(paths) > _FEW else {}
    if rest := [path for path in paths if path not in found]:
        flags = ("-w", "--stdin-paths", *(() if converts else ("--no-filters",)))
        names = b"".join(quoted(path) + b"\n" for path in rest)
        found.update(zip(rest, git.run("hash-object", *flags, stdin=names).split(), strict=True))
    return found


def _packed(git: Git, root: str, paths: Sequence[str], converts: bool) -> dict[str, bytes]:
    """The small files that git would store unchanged. `hash-object` would make a file for each of them."""
    converted, with_endings = _conversions(git, paths) if converts else (set(), set())
    plain = [path for path in paths if path not in converted]

    def pack(batch: list[str]) -> dict[str, bytes]:
        taken, script = [], []
        for path in batch:
            content = _read_if_small(f"{root}/{path}")
            if content is not None and not (path in with_endings and b"\r\n" in content):
                taken.append(path)
                script.append(b"blob\nmark :1\ndata %d\n%b\nget-mark :1\n" % (len(content), content))
        return dict(zip(taken, map(str.encode, merging.fast_import(git, b"".join(script))), strict=True))

    batches = [plain[start : start + _BATCH] for start in range(0, len(plain), _BATCH)]
    return {path: blob for each in threads.each(pack, batches, 2) for path, blob in each.items()}


def _conversions(git: Git, paths: Sequence[str]) -> tuple[set[str], set[str]]:
    """The paths whose content git may change in any way, and those in which it may change line endings."""
    answers = git.fields("check-attr", "-z", "--stdin", "--all", stdin=joined(paths), index=False)
    converted, with_endings = set(), set()
    for path, name, value in zip(answers[::3], answers[1::3], answers[2::3], strict=True):
        if name in CONVERTING and name not in LINE_ENDINGS:
            converted.add(path)
        elif name in LINE_ENDINGS and value != "unset":
            with_endings.add(path)
    is_off = git.line("config", "--type=bool-or-str", "--default=false", "core.autocrlf") == "false"
    return converted, with_endings if is_off else set(paths)


def _read_if_small(path: str) -> bytes | None:
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)  # `open` would take twice as long
    try:
        content = os.read(descriptor, _LARGEST)
        return None if os.read(descriptor, 1) else content
    finally:
        os.close(descriptor)
