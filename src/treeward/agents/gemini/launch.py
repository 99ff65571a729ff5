"""Carries the trust that the user gave a main checkout over to its slots. Without it Gemini runs no hook."""

import contextlib
import os
import time
from collections.abc import Iterator
from typing import NamedTuple

from treeward import files, text
from treeward.agents import gemini
from treeward.agents.hooks.json_file import JsonFile
from treeward.errors import TreewardError
from treeward.pool.slot import recorded, slot_at

# Our rule trusts the parent of FOLDER/_, where FOLDER is a pool, or the checkout of a slot that lies outside
# its pool. That tells it from the user's rules.
_MARK, _OURS = "_", "TRUST_PARENT"
_DISTRUST = "DO_NOT_TRUST"
_PATIENCE = 2.0


class _Rule(NamedTuple):
    length: int  # Gemini obeys the rule with the longest path
    folder: str
    trusts: bool


def prepare(checkout: str, main: str, command: list[str]) -> str:
    return "\n".join(filter(None, [tidy(), _carry_over(checkout, main)]))


def is_hooked(folder: str = "") -> bool:
    """Whether the settings in that folder, or else the user's, call treeward."""
    return b" hook gemini" in (files.read_bytes(f"{folder or gemini.directory()}/settings.json") or b"")


def _carry_over(checkout: str, main: str) -> str:
    hooked = is_hooked() or is_hooked(f"{checkout}/.gemini")
    if not (main and hooked and (slot := slot_at(checkout))):
        return ""
    folder = slot.pool_directory if files.within(checkout, slot.directory) else checkout
    key = f"{folder}/{_MARK}"
    if _wanted(folder, main) == _read().values.get(key):
        return ""
    with _locked():
        _read().set(key, wanted := _wanted(folder, main))
    what = "this slot" if folder == checkout else "this repository's slots"
    if wanted:
        return f"Gemini CLI now trusts {what}, since you trust {text.short_path(main)}"
    return f"Gemini CLI no longer trusts {what} on account of {text.short_path(main)}"


def withdraw_trust() -> None:
    _withdraw(_our_keys())


def stray_trust() -> list[str]:
    """The folders that a rule of ours trusts, though they are neither a pool nor a slot."""
    return [each for each in map(os.path.dirname, _our_keys()) if not _is_pool_or_slot(each)]


def tidy() -> str:
    """Withdraw stray trust. Returns a notice if that takes it from a folder with files in it."""
    strays = stray_trust()
    _withdraw([key for key in _our_keys() if os.path.dirname(key) in strays])
    existing = ", ".join(text.short_path(each) for each in strays if files.names_in(each))
    return existing and f"Took out treeward's rule by which Gemini CLI trusted all of {existing}"


def is_distrusted(path: str) -> bool:
    rule = _deciding(path, _rules(_read().values))
    return bool(rule and not rule.trusts)


def _is_pool_or_slot(folder: str) -> bool:
    record = (slot := slot_at(folder)) and slot.peek()
    return bool(record and record.path == folder) or bool(recorded(folder))


def _withdraw(keys: list[str]) -> None:
    if keys:
        with _locked():
            for key in keys:
                _read().set(key, None)


def _path() -> str:
    return os.environ.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or f"{gemini.directory()}/trustedFolders.json"


def _read() -> JsonFile:
    return JsonFile(_path(), comments=True)


def _our_keys() -> list[str]:
    return [key for key, level in _read().values.items() if _is_ours(key, level)]


def _is_ours(key: str, level: object) -> bool:
    """Gemini writes such a rule too, if it is started in a folder of that name."""
    marked = (os.path.basename(key), level) == (_MARK, _OURS)
    return marked and (not os.path.isdir(key) or _is_pool_or_slot(os.path.dirname(key)))


def _rules(levels: dict[str, object]) -> list[_Rule]:
    return [
        _Rule(len(key), files.real_path(os.path.dirname(key) if level == _OURS else key), level != _DISTRUST)
        for key, level in levels.items()
        if os.path.isabs(key) and level in ("TRUST_FOLDER", _OURS, _DISTRUST)
    ]


def _deciding(path: str, rules: list[_Rule]) -> _Rule | None:
    covering = (rule for rule in rules if files.within(path, rule.folder))
    return max(covering, key=lambda rule: rule.length, default=None)


def _wanted(folder: str, main: str) -> str | None:
    """Our rule, if the user trusts all of `main`, and distrusts neither `folder` nor its parent."""
    rules = _rules({key: level for key, level in _read().values.items() if not _is_ours(key, level)})
    if not ((deciding := _deciding(main, rules)) and deciding.trusts):
        return None
    distrusted = [rule.folder for rule in rules if not rule.trusts]
    partly = any(files.within(each, main) and not files.within(each, folder) for each in distrusted)
    return None if partly or {folder, os.path.dirname(folder)} & set(distrusted) else _OURS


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
