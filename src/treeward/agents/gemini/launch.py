"""Carries the trust that the user gave a main checkout over to its pool. Without it Gemini runs no hook."""

import contextlib
import os
import time
from collections.abc import Iterator

from treeward import files, text
from treeward.agents import gemini
from treeward.agents.hooks.json_file import JsonFile
from treeward.errors import TreewardError

# Our rule trusts the parent of POOL/_. That tells it from the user's rules, and since Gemini obeys the rule
# with the longest path, the user's answer about one slot wins.
_MARK, _OURS = "_", "TRUST_PARENT"
_DISTRUST = "DO_NOT_TRUST"
_PATIENCE = 2.0


def prepare(checkout: str, main: str, command: list[str]) -> str:
    settings = (f"{gemini.directory()}/settings.json", f"{checkout}/.gemini/settings.json")
    if not (main and any(b" hook gemini" in (files.read_bytes(path) or b"") for path in settings)):
        return ""
    pool = os.path.dirname(os.path.dirname(checkout))
    key = f"{pool}/{_MARK}"
    if _wanted(pool, main) == _read().values.get(key):
        return ""
    with _locked():
        _read().set(key, wanted := _wanted(pool, main))
    if wanted:
        return f"Gemini CLI now trusts this repository's slots, since you trust {text.short_path(main)}"
    return f"Gemini CLI no longer trusts this repository's slots on account of {text.short_path(main)}"


def withdraw_trust() -> None:
    if keys := [key for key, level in _read().values.items() if _is_ours(key, level)]:
        with _locked():
            for key in keys:
                _read().set(key, None)


def _path() -> str:
    return os.environ.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or f"{gemini.directory()}/trustedFolders.json"


def _read() -> JsonFile:
    return JsonFile(_path(), comments=True)


def _is_ours(key: str, level: object) -> bool:
    return (os.path.basename(key), level) == (_MARK, _OURS)


def _wanted(pool: str, main: str) -> str | None:
    """Our rule, if the user trusts all of the main checkout and has not distrusted the pool as a whole."""
    rules = [
        (files.real_path(os.path.dirname(key) if level == _OURS else key), len(key), level)
        for key, level in _read().values.items()
        if not _is_ours(key, level) and os.path.isabs(key)
    ]
    covering = [(length, level) for folder, length, level in rules if files.within(main, folder)]
    if max(covering, key=lambda each: each[0], default=(0, ""))[1] not in ("TRUST_FOLDER", _OURS):
        return None
    distrusted = [folder for folder, _, level in rules if level == _DISTRUST]
    partly = any(files.within(each, main) and not files.within(each, pool) for each in distrusted)
    return None if partly or {pool, os.path.dirname(pool)} & set(distrusted) else _OURS


@contextlib.contextmanager
def _locked() -> Iterator[None]:
    """Gemini's own lock on the file, which is a directory beside it."""
    lock, deadline = f"{files.real_path(_path())}.lock", time.monotonic() + _PATIENCE
    while True:
        try:
            os.mkdir(lock)
            break
        except FileExistsError:
            if time.monotonic() > deadline:
                raise TreewardError(
                    f"{text.short_path(lock)} is held; if no Gemini is running, remove it"
                ) from None
            time.sleep(0.05)
    try:
        yield
    finally:
        os.rmdir(lock)
