"""Finding what keeps git from reading a clone, with no walk of its history, and mending what we can."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from treeward import files, text
from treeward.errors import VcsError
from treeward.process import table
from treeward.vcs import markers, trees
from treeward.vcs.git import queries
from treeward.vcs.git.command import Git, joined
from treeward.vcs.git.registering import COMMON_DIR
from treeward.vcs.git.rescue import history
from treeward.vcs.git.rescue.saved_state import PINS

# Refs that are safe to delete: a rescue's bundle has what we pinned, and a fetch restores remote refs.
_REPLACEABLE = (f"{PINS}/", "refs/remotes/", "refs/jj/keep/")
_NO_FETCH = {"GIT_NO_LAZY_FETCH": "1"}


class Flaw(NamedTuple):
    what: str
    mend: Callable[[], object] | None = None  # none where only the user can tell what is right
    advice: str = ""


def flaws(store: str) -> Iterator[Flaw]:
    """Yields one flaw at a time, because mending one can reveal others."""
    git = Git(store, store)
    if empty := [path for path in _loose_objects(store) if _is_blank(path)]:
        # git takes such a file for the object, so it would never write or fetch that again.
        yield Flaw(f"it has {text.count(len(empty), 'empty object')}", partial(_remove_all, empty))
    if os.path.isdir(f"{store}/refs/heads"):  # with a reftable, that is a file
        yield from _of_loose_refs(git, store)
    for lock in ("packed-refs.lock", "reftable/tables.list.lock"):
        yield from _stranded(store, lock)
    for worktree_id in sorted(files.names_in(f"{store}/worktrees")):
        if os.path.exists(f"{store}/worktrees/{worktree_id}/gitdir"):
            yield from of_registration(store, f"{store}/worktrees/{worktree_id}")
    yield from _dangling(git, store)


def of_registration(store: str, git_dir: str, fallback: str = "HEAD") -> Iterator[Flaw]:
    """`fallback` is the commit for a HEAD of which no trace is left."""
    git, name = Git(store, store), os.path.basename(git_dir)
    ours = name.startswith("treeward-") or os.path.exists(f"{git_dir}/{markers.SLOT_MARKER}")
    menders: dict[str, Callable[[], object]] = {
        "commondir": partial(files.replace_file, f"{git_dir}/commondir", COMMON_DIR),
        "HEAD": partial(_revive, git, git_dir, "HEAD", fallback),
        "index": partial(_rebuild_index, git_dir),
    }
    for file, mend in menders.items():
        if _is_blank(f"{git_dir}/{file}"):
            what = f"the {file} of its worktree {text.printable(name)} is empty"
            yield Flaw(what, mend) if ours else Flaw(what, None, f"look in {text.short_path(git_dir)}")


def after_rebase(store: str, git_dir: str, branch: str, commit: str, onto: str) -> None:
    """Mend what a power cut has left of a long rebase of `commit`, which is synced only at its end.

    If any of it is lost, the branch and HEAD go back, and HEAD's log says so. The files stay.
    """
    if os.path.isdir(f"{git_dir}/reftable"):  # such a rebase is synced throughout
        return
    _remove_all([path for path in _loose_objects(store) if _is_blank(path)])
    git, ref = Git(git_dir, git_dir), f"refs/heads/{branch}"
    head = _logged_head(store, git_dir)
    if head and not _is_blank(f"{store}/{ref}") and _is_whole(Git(store, store), [head], (commit, onto)):
        return
    if branch:
        files.replace_file(f"{store}/{ref}", f"{commit}\n".encode())
    files.replace_file(f"{git_dir}/HEAD", f"{onto}\n".encode())  # git logs only a real move
    _rebuild_index(git_dir)
    for name, log in {"HEAD": f"{git_dir}/logs/HEAD", ref: f"{store}/logs/{ref}"}.items():
        if os.path.isfile(log):
            whole = (files.read_bytes(log) or b"").partition(b"\0")[0].splitlines(keepends=True)
            files.replace_file(log, b"".join(line for line in whole if line.endswith(b"\n")))
            git.run("reflog", "expire", "--stale-fix", "--expire=never", "--expire-unreachable=never", name)
    git.run("update-ref", "--no-deref", "--create-reflog", "-m", history.LANDING_MESSAGE, "HEAD", commit)


def _logged_head(store: str, git_dir: str) -> str:
    """HEAD's commit, or "" unless the last entry of its log agrees."""
    head = (files.read_bytes(f"{git_dir}/HEAD") or b"").strip()
    if head.startswith(b"ref: "):
        ref = os.fsdecode(head.removeprefix(b"ref: "))
        head = Git(store, store).line("rev-parse", "--quiet", "--verify", ref, ok=(0, 1)).encode()
    last = (files.read_bytes(f"{git_dir}/logs/HEAD") or b"").rstrip(b"\n").rpartition(b"\n")[2]
    return head.decode() if head.isalnum() and last.split(b" ")[1:2] == [head] else ""


def _of_loose_refs(git: Git, store: str) -> Iterator[Flaw]:
    for ref in trees.leaves(store, "refs"):
        if ref.endswith(".lock"):
            yield from _stranded(store, ref)
        elif _is_blank(f"{store}/{ref}"):
            yield Flaw(f"the ref {text.printable(ref)} is empty", partial(_revive, git, store, ref, ""))


def _stranded(store: str, lock: str) -> Iterator[Flaw]:
    """git holds a ref's lock for an instant. One that is older than this boot has no owner."""
    with suppress(FileNotFoundError):
        if os.lstat(f"{store}/{lock}").st_mtime < table.booted():
            what = f"the lock {text.printable(lock)} is from before the last restart"
            yield Flaw(what, partial(files.remove_file, f"{store}/{lock}"))


def _dangling(git: Git, store: str) -> Iterator[Flaw]:
    refs = queries.refs(git, variables={"GIT_REF_PARANOIA": "1"})
    missing = _missing(git, list(refs.values()))
    pins = {ref: name for ref, name in refs.items() if ref.startswith(f"{PINS}/") and name not in missing}
    for ref in (ref for ref, name in refs.items() if name in missing):
        what = f"the ref {text.printable(ref)} names a missing or empty object"
        if not ref.startswith(_REPLACEABLE):
            move = text.command("git", "-C", store, "update-ref", ref, "COMMIT")
            yield Flaw(
                what, None, f"find its last good commit in {text.short_path(store)}/logs, then: {move}"
            )
        else:
            yield Flaw(what, partial(git.update_refs, [f"delete {ref}"]))
    # If another ref is broken, every walk fails, so a failure would prove nothing about a pin.
    if pins and not _is_whole(git, list(pins.values())) and _is_whole(git, []):
        for ref in (ref for ref, name in pins.items() if not _is_whole(git, [name])):
            what = f"the ref {text.printable(ref)} ({pins[ref][:12]}) leads to a missing or empty object"
            yield Flaw(what, partial(git.update_refs, [f"delete {ref}"]))


def _missing(git: Git, names: list[str]) -> set[str]:
    answers = git.lines("cat-file", "--batch-check", stdin=joined(set(names), "\n"), variables=_NO_FETCH)
    return {answer.split()[0] for answer in answers if answer.endswith(" missing")}


def _is_whole(git: Git, commits: list[str], known: tuple[str, ...] = history.KEEPERS) -> bool:
    """Whether every object is there that `commits` need, beyond those of the `known` revisions."""
    walk = ("rev-list", "--objects", "--quiet", "--missing=allow-promisor", "--stdin")
    call = git.start(*walk, "--not", *known, stdin=joined(commits, "\n"), ok=(0, 128))
    call.output()
    return call.status == 0


def _loose_objects(store: str) -> Iterator[str]:
    for fan in (name for name in files.names_in(f"{store}/objects") if len(name) == 2):
        names = files.names_in(f"{store}/objects/{fan}")
        yield from (f"{store}/objects/{fan}/{name}" for name in names if not name.startswith("tmp"))


def _is_blank(path: str) -> bool:
    """No file of git's starts with zeros, but one whose content never reached the disk may."""
    try:
        with open(path, "rb", buffering=0) as file:
            return not file.read(64).strip(b"\0")
    except OSError:
        return False


def _remove_all(paths: list[str]) -> None:
    for path in paths:
        files.remove_file(path)


def _revive(git: Git, directory: str, ref: str, fallback: str) -> None:
    """Give an empty ref the last commit in its log that still exists, or remove it if there is none."""
    entries = (line.split(b" ") for line in (files.read_bytes(f"{directory}/logs/{ref}") or b"").splitlines())
    logged = [words[1].decode() for words in entries if len(words) > 2 and words[1].isalnum()]
    for name in filter(None, [*reversed(logged), fallback]):
        with suppress(VcsError):
            if commit := git.resolve(f"{name}^{{commit}}"):
                files.replace_file(f"{directory}/{ref}", f"{commit}\n".encode())
                return
    if not fallback:
        files.remove_file(f"{directory}/{ref}")


def _rebuild_index(git_dir: str) -> None:
    with files.Draft(f"{git_dir}/index") as draft:
        Git(git_dir, git_dir).run("read-tree", "HEAD", variables={"GIT_INDEX_FILE": draft})
