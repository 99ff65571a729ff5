"""Finding, keeping and putting back what only one workspace has.

What jj has recorded is kept as its commits, with their change ids, descriptions and conflicts. What it has
not is moved by the pool, and never enters the store.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from treeward import files, text
from treeward.errors import TreewardError, VcsError
from treeward.vcs import durable, trees
from treeward.vcs.git.rescue.restoring import unbundle
from treeward.vcs.git.rescue.saved_state import BUNDLE, RESCUE_PINS
from treeward.vcs.jj import changes, disk
from treeward.vcs.jj.changes import NAMED, Change
from treeward.vcs.jj.command import commits
from treeward.vcs.jj.status import Detail
from treeward.vcs.jj.store import Store
from treeward.vcs.protocol import Inspection, Salvage

_INTRODUCED = "refs/remotes/treeward-rescue"


class SavedChange(NamedTuple):
    head: str
    change: str  # the working-copy commit, if it was unfinished work
    commits: list[str]
    branch: str
    deleted: list[str]

    @property
    def pins(self) -> list[str]:
        return list(dict.fromkeys(filter(None, (self.head, self.change, *self.commits))))


def plan(store: Store, path: str, inspection: Inspection, target: str | None, known: str) -> Salvage:
    detail: Detail = inspection.detail
    found, current, on_disk = detail.files, detail.current, detail.on_disk
    paths = [name for name in (*found.edited, *found.deleted) if trees.exists(path, name)]
    # A directory in the place of a recorded file has its own entries, and may hold ignored files.
    paths += (n for n in detail.recorded if trees.exists(path, n) and not files.is_directory(f"{path}/{n}"))
    paths += found.untracked
    if target and (target != inspection.head or not inspection.pristine):
        paths += _overwritten(store, path, detail, target)

    change = current.commit if detail.unfinished and not _is_scaffolding(store, current) else ""
    tips = [change] if change else []
    if not tips and inspection.head not in ("", known):
        others = f"working_copies() ~ {commits([current.commit])}"
        tips = store.reader.ids(f"{commits([inspection.head])} ~ ::({NAMED} | ({others}))")
    is_stale = on_disk.commit != current.commit
    if is_stale and not on_disk.empty and inspection.changed and not _is_scaffolding(store, on_disk):
        tips.append(on_disk.commit)
    deleted = [*found.deleted, *(name for name in detail.recorded if not trees.exists(path, name))]
    saved = SavedChange(inspection.head, change, tips, inspection.branch, sorted(set(deleted)))
    return Salvage(trees.outermost(paths), tips, 0, len(saved.deleted), saved._asdict())


def _is_scaffolding(store: Store, change: Change) -> bool:
    """A reset that was cut short may leave a commit that only lacks the files that it had yet to write."""
    if not change.is_recovery:
        return False
    letters = disk.differences(store.git, change.parent, change.commit)
    return all(letter == "D" for letter in letters.values())


def _overwritten(store: Store, path: str, detail: Detail, target: str) -> list[str]:
    """The ignored files that stand where the reset will write."""
    letters = disk.differences(store.git, detail.on_disk.commit, target)
    arriving = [name for name, letter in letters.items() if letter in "AT"]
    if store.git.resolve(f"{target}:.jjconflict-side-0"):
        arriving += changes.read(store.reader, commits([target]))[0].conflicts
    blocking = trees.in_the_way(path, [*arriving, *detail.files.deleted])
    tracked = disk.entries(store.git, detail.on_disk.commit).files if blocking else set()
    return [name for name in blocking if name not in tracked]


def preserve(store: Store, state: Any, rescue_id: str, directory: str) -> None:
    pins = SavedChange(**state).pins
    if not pins:
        return
    refs = {f"{RESCUE_PINS}/{rescue_id}/commit-{number}": commit for number, commit in enumerate(pins)}
    store.git.update_refs(f"update {ref} {commit}" for ref, commit in refs.items())
    kept = store.reader.ids(f"heads(::{commits(pins)} & ::{NAMED}) ~ root()")
    if store.git.run("rev-list", "-n", "1", *pins, "--not", *kept, "--"):
        # The pins are lost if the repository is deleted, so the rescue gets a bundle too.
        store.git.run("bundle", "create", "--quiet", f"{directory}/{BUNDLE}", *refs, "--not", *kept)
        durable.sync_all([f"{directory}/{BUNDLE}", directory])


def is_pinned(store: Store, commit: str) -> bool:
    return bool(store.git.run("for-each-ref", "--count=1", f"--points-at={commit}", RESCUE_PINS))


def recover(store: Store, state: Any, directory: str) -> str:
    """The commit whose files a restore starts from."""
    saved = SavedChange(**state)
    start = saved.change or saved.head
    unbundle(store.git, store.git_dir, directory)
    if start and not store.git.resolve(f"{start}^{{commit}}"):
        raise TreewardError(f"this repository lacks the commit {start} that the rescue stood on")
    if start:
        introduce(store, start)
    return start


def introduce(store: Store, commit: str) -> None:
    """jj learns of a commit in its store only by importing a ref to it."""
    if store.reader.ids(f"present({commits([commit])})"):
        return
    if not store.may_import():
        where = text.short_path(store.main)
        raise VcsError(f"jj has not seen git's latest move in {where}; run `jj status` there first")
    try:
        store.git.run("update-ref", f"{_INTRODUCED}/{commit}", commit)
        store.writer.record("git", "import")
    finally:
        withdraw(store, commit)


def withdraw(store: Store, commit: str) -> None:
    """Remove the ref that introduced the commit, which would pass for a remote's branch."""
    ref = f"{_INTRODUCED}/{commit}"
    if store.git.resolve(ref):
        store.git.run("update-ref", "-d", ref)
    seen = f'remote_bookmarks(exact:"{commit}", exact:"{_INTRODUCED.rpartition("/")[2]}")'
    if store.reader.ids(seen) and store.may_import():
        store.writer.record("git", "import")


def restore(
    store: Store, path: str, saved: SavedChange, paths: list[str], put: Callable[[list[str]], None]
) -> None:
    if saved.change:
        _resume(store, path, saved.change)
    trees.remove_files(path, saved.deleted)
    put(paths)


def _resume(store: Store, path: str, commit: str) -> None:
    """From an empty child of the commit, make it the working copy, or a copy of it. No file changes."""
    jj, revision = store.jj(path), commits([commit])
    (change,) = changes.read(jj, revision)
    if (
        change.divergent
        or change.named
        or change.workspaces
        or jj.ids(f"({revision}+ ~ @) | ({revision} & immutable())")
    ):
        jj.record(
            "new",
            f"--message={change.description}",
            *(commits([each]) for each in change.parents or ["0" * len(commit)]),
        )
        jj.record("restore", "--from", revision, "--into", "@")
        # Checking out the commit made it visible again, beside its newer versions.
        changes.abandon_each(jj, [commit] if change.divergent else [])
    else:
        jj.record("edit", revision)
    jj.update_files()
