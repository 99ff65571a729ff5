"""Whether git can read a clone."""

import os
from collections.abc import Iterator

from treeward import files, text
from treeward.doctor import BROKEN, Check
from treeward.pool.slot import Slot
from treeward.vcs import markers, soundness, traits
from treeward.vcs.protocol import Repository
from treeward.vcs.sharing import settings
from treeward.vcs.soundness import Flaw


def check(repository: Repository) -> Iterator[Check]:
    # Asked twice, since another command may be halfway through a change.
    first = {flaw.what for flaw in flaws(repository)}
    found = [flaw for flaw in flaws(repository) if flaw.what in first] if first else []
    if ours := [flaw.what for flaw in found if flaw.mend]:
        advice = f"{text.command('cd', repository.root or repository.store)} && treeward doctor --repair"
        yield Check("clone", BROKEN, f"git cannot read all of this clone: {text.some(ours)}", advice)
    yield from (Check("clone", BROKEN, flaw.what, flaw.advice) for flaw in found if not flaw.mend)


def flaws(repository: Repository) -> Iterator[Flaw]:
    store = repository.git_dir
    if settings.is_wrongly_bare(store):
        what = f"core.bare is true, so git does not work in {text.short_path(os.path.dirname(store))}"
        yield Flaw(what, None, text.command("git", "-C", store, "config", "core.bare", "false"))
    yield from soundness.flaws(store)
    if traits.of(repository.flavor).locates_checkouts:
        for worktree_id in files.names_in(f"{store}/worktrees"):
            yield from _broken_links(repository, worktree_id)


def _broken_links(repository: Repository, worktree_id: str) -> Iterator[Flaw]:
    private = f"{repository.store}/worktrees/{worktree_id}"
    slot = markers.read_path(f"{private}/{markers.SLOT_MARKER}")
    record = Slot(slot).peek() if slot else None
    if record and record.worktree_id == worktree_id and files.is_directory(record.path):
        links = (f"{private}/gitdir", f"{record.path}/.git")
        if any(os.path.isfile(link) and not os.path.getsize(link) for link in links):
            what = f"the link between git and {text.short_path(record.path)} is empty"
            yield Flaw(what, lambda: repository.relink(record.path, worktree_id, slot))
