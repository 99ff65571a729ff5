"""One look at all tasks. A fork takes the first, since a thread would have to take turns with Textual."""

import os
import pickle
import tempfile
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from treeward import text
from treeward.cli.render import task_rows
from treeward.cli.render.task_rows import Listing
from treeward.errors import TreewardError
from treeward.pool.operations import SlotPool

Notify = Callable[[str], None]
Opener = Callable[[Notify], list[SlotPool]]


class Look(NamedTuple):
    listings: list[Listing]
    notices: list[str]


def take(open_pools: Opener) -> Look:
    notices: list[str] = []
    try:
        return Look(list(map(task_rows.listing_of, open_pools(notices.append))), notices)
    except (TreewardError, OSError) as error:
        return Look([Listing("", [], text.failure(error))], notices)


def begin(open_pools: Opener) -> Callable[[], Look | None]:
    """Call before any thread starts. What it gives waits for the look, which is None if the fork has died."""
    # Files, since a hook that a look runs may leave something behind that would hold a pipe open.
    answer, said = tempfile.TemporaryFile(), tempfile.TemporaryFile()  # noqa: SIM115
    if not (child := os.fork()):
        try:
            os.dup2(said.fileno(), 2)
            pickle.dump(take(open_pools), answer)
            answer.flush()
        finally:
            os._exit(0)

    def result() -> Look | None:
        with answer, said:
            with suppress(ChildProcessError):  # where SIGCHLD is ignored, this still waits
                os.waitpid(child, 0)
            answer.seek(0)
            said.seek(0)
            os.write(2, said.read())
            with suppress(EOFError, pickle.UnpicklingError):
                return Look(*pickle.load(answer))
        return None

    return result
