"""Syncing tasks, and asking their agents to resolve what conflicts. Commands and programs both start here."""

from collections.abc import Iterator, Sequence

from treeward import text
from treeward.errors import TreewardError
from treeward.pool.pool import SlotPool
from treeward.tasks.syncing import operations
from treeward.tasks.syncing.outcome import Outcome, Synced


def sync_each(
    pool: SlotPool, words: Sequence[str | None] | None, *, fetch: bool = True, ask_agent: bool = False
) -> Iterator[Synced]:
    """The tasks that `words` name, or with None all of them."""
    if not ask_agent:
        yield from operations.sync_each(pool, words, fetch=fetch)
        return
    # An agent that began at once might rebase its task while a child of that is being synced.
    for synced in list(operations.sync_each(pool, words, fetch=fetch)):
        yield _ask(pool, synced) if synced.outcome == Outcome.CONFLICT else synced


def _ask(pool: SlotPool, synced: Synced) -> Synced:
    from treeward.background import sending  # this loads every host's code

    try:
        sent = sending.send(pool, synced.name, synced.fix)
    except (TreewardError, OSError) as error:
        pool.notify(f"The agent of {text.printable(synced.name)} was not asked: {text.failure(error)}")
        return synced
    if sent.held or sent.resumed:
        pool.notify(str(sent))
    return synced._replace(asked=True)
