"""Fetching from the remote. Commands that ask at the same time share one fetch."""

import os

from treeward import files, locks, text
from treeward.errors import TreewardError, VcsError
from treeward.pool.pool import SlotPool


class FetchFailed(TreewardError):
    pass


def fetch(pool: SlotPool) -> None:
    """Returns once a fetch that began after this call has succeeded, whoever ran it."""
    if not pool.remote:
        return
    # The log holds the number of the latest fetch and, once that has ended, a line with its error if any.
    log = f"{pool.directory}/fetch.log"
    seen, _ = _read(log)
    timeout = pool.config.fetch_timeout
    lock = locks.wait_for_lock(f"{pool.directory}/fetch.lock", 2 * timeout)
    if lock is None:
        raise _failure(pool, f"another command's fetch has not ended in {2 * timeout:g} s")
    with lock:
        latest, error = _read(log)
        if latest == seen or error is None:
            number = os.urandom(8).hex()
            _write(log, number)
            try:
                pool.repository.fetch(pool.remote, timeout)
                error = ""
            except VcsError as failure:
                error = str(failure)
            _write(log, f"{number}\n{error}")
    if error:
        raise _failure(pool, error)


def fetch_or_advise(pool: SlotPool) -> None:
    """For the commands that have --no-fetch."""
    try:
        fetch(pool)
    except FetchFailed as error:
        raise TreewardError(f"{error}\nTo go on with what was last fetched, pass --no-fetch.") from None


def fetch_or_go_on(pool: SlotPool) -> None:
    try:
        fetch(pool)
    except FetchFailed as error:
        pool.notify(f"{error}\nStarting from what was last fetched.")


def _failure(pool: SlotPool, cause: str) -> FetchFailed:
    return FetchFailed(f"fetch failed from {text.printable(pool.remote)}: {cause}")


def _read(log: str) -> tuple[str, str | None]:
    number, ended, error = os.fsdecode(files.read_bytes(log) or b"").partition("\n")
    return number, error if ended else None


def _write(log: str, content: str) -> None:
    # Other commands read it without the lock, so it must change in one step. It need not survive a crash.
    files.replace_file(log, os.fsencode(content), synced=False)
