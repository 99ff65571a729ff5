"""Copying chosen ignored files, such as `.env`, from the main checkout into a slot."""

import json
import os
import stat
import time
from collections.abc import Iterable
from fnmatch import fnmatchcase

from treeward import files, text
from treeward.errors import TreewardError
from treeward.pool.ignored.caches import Caches, is_stamp
from treeward.pool.pool import HOME_NAME, SlotPool
from treeward.pool.record import Record
from treeward.pool.slot import RECORD, Slot
from treeward.vcs import trees, uncommitted
from treeward.vcs.protocol import Checkout

MANIFEST = ".worktreeinclude"
MAX_MANIFEST = 1 << 20
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_LONGEST_TICK = 2.1  # seconds, on FAT


def read_manifest(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return _checked(file.read(MAX_MANIFEST + 1), text.short_path(path))
    except OSError as error:
        raise TreewardError(
            f"cannot read the include file {text.short_path(path)}: {error.strerror}"
        ) from None


def _checked(manifest: bytes, source: str) -> bytes:
    if len(manifest) > MAX_MANIFEST:
        raise TreewardError(f"{source} is larger than 1 MiB")
    if b"\0" in manifest:  # git would match nothing, and say nothing
        raise TreewardError(f"{source} is not UTF-8 text; save it as UTF-8")
    return b"\n".join(manifest.splitlines())  # git takes a lone CR for part of a name


def choose(pool: SlotPool, checkout: Checkout, manifest: bytes | None) -> list[str]:
    """The files to seed. Each is ignored in the slot too, or the slot would start dirty.

    It first gives the slot the clone's git-crypt keys, which are linked and never copied.
    """
    uncommitted.follow_keys(pool.repository, checkout)
    if manifest is None:
        personal = map(read_manifest, uncommitted.seed_lists(pool.repository))
        lists = [*personal, _checked(checkout.seed_manifest(), MANIFEST)]
        # The last pattern that matches wins. git skips a byte order mark only at the very start.
        manifest = b"\n".join([lists[0], *(each.removeprefix(_BYTE_ORDER_MARK) for each in lists[1:])])
        _mention_uncommitted(pool, manifest)
    hooks = uncommitted.generated_hooks(pool.repository, checkout)
    return list(dict.fromkeys([*hooks, *_listed(pool, checkout, manifest)]))


def _listed(pool: SlotPool, checkout: Checkout, manifest: bytes) -> list[str]:
    paths = _without_virtualenvs(pool, matches(pool, manifest))
    free = [path for path in paths if trees.occupant(checkout.path, path) in (None, path)]
    return checkout.ignored_among(free) if free else []


def matches(pool: SlotPool, manifest: bytes) -> list[str]:
    """The main checkout's ignored files that the list names.

    A pattern such as `.env` reaches into a cache by accident, so the list must name the cache too. Even then
    it is left out if a step would only make it again.
    """
    if not manifest.strip():
        return []
    paths = [path for path in pool.repository.seed_paths(manifest) if HOME_NAME not in path.split("/")]
    outputs = [f"/{pattern}" for step in pool.config.steps for pattern in step.outputs or ()]
    known, made = (Caches(pool.repo or "", patterns, []) for patterns in ([], outputs))
    lines = [line.strip("/ ").removesuffix("/**").split("/") for line in os.fsdecode(manifest).splitlines()]

    def is_wanted(cache: str) -> bool:
        name = os.path.basename(cache)
        if made.is_configured(cache) and any(line[-1] == name for line in lines):
            return False
        return any(fnmatchcase(name, part) for line in lines for part in line if part != "**")

    folders = {folder for path in paths for folder in trees.parents(path)}
    caches = trees.outermost(
        each for each in folders if trees.exists(pool.repo or "", each) and known.is_cache(each)
    )
    unwanted = {cache for cache in caches if not is_wanted(cache)}
    return [path for path in paths if unwanted.isdisjoint(trees.parents(path))]


def _without_virtualenvs(pool: SlotPool, paths: list[str]) -> list[str]:
    """A copy's scripts and editable installs would still lead to the main checkout."""
    places = {place for path in paths for place in (*trees.parents(path), path)}
    found = {place for place in places if os.path.exists(f"{pool.repo}/{place}/pyvenv.cfg")}
    # A pattern such as `*.pem` reaches into one by accident, which is not worth a word.
    if asked := sorted(place for place in found if place in paths or f"{place}/pyvenv.cfg" in paths):
        said, names = f"{pool.store}/treeward-unseeded", os.fsencode("\0".join(asked))
        if files.read_bytes(said) != names:
            pool.notify(
                f"Not seeding {text.some(asked)}: a copy of a virtualenv would run the main checkout's code. "
                "Make one in each slot instead."
            )
            files.replace_file(said, names)
    return [path for path in paths if found.isdisjoint((*trees.parents(path), path))]


def _mention_uncommitted(pool: SlotPool, committed: bytes) -> None:
    source = f"{pool.repo}/{MANIFEST}"
    if not (pool.repo and os.path.isfile(source) and os.path.getsize(source) <= MAX_MANIFEST):
        return
    if set((files.read_bytes(source) or b"").splitlines()).difference(committed.splitlines(), [b""]):
        pool.notify(
            f"{text.short_path(source)} has lines that are not committed on this slot's base, so they seed "
            f"nothing. Commit them there, or pass {text.command('--include-file', source)}"
        )


def displaced(record: Record, paths: Iterable[str]) -> list[str]:
    """What stands where a seed goes, and differs from it."""
    return [path for path in paths if trees.exists(record.path, path) and not _same_as_source(record, path)]


def plant(slot: Slot, record: Record, paths: list[str]) -> dict[str, list[int]]:
    """Copy the files, and return the inventory. A file that is there already stays, with no signature."""
    present = {path for path in paths if os.path.lexists(f"{record.path}/{path}")}
    copies = [path for path in paths if path not in present]
    for path in copies:
        os.makedirs(os.path.dirname(f"{record.path}/{path}"), exist_ok=True)
        if os.path.islink(f"{record.repo}/{path}"):
            os.symlink(_link_from_slot(record.repo, path), f"{record.path}/{path}")
        else:
            trees.copy(f"{record.repo}/{path}", f"{record.path}/{path}")
    _mind_caches(slot, record, copies)
    return {**{path: [] for path in present}, **signatures(record.path, copies)}


def _mind_caches(slot: Slot, record: Record, seeds: list[str]) -> None:
    """A seed keeps its time, unless the slot's caches may have been built from another version of it."""
    root, caches = record.path, Caches(record.path, [], [])
    found = {path: os.lstat(f"{root}/{path}") for path in seeds if trees.exists(root, path)}
    versions = json.dumps({path: [each.st_size, each.st_mtime_ns] for path, each in found.items()}).encode()
    earlier = files.read_bytes(_versions_file(slot))
    if earlier == versions:
        return
    # One that was itself built must not seem newer than its sources.
    places = {place for path in found for place in trees.parents(path)}
    built = [place for place in places if caches.is_cache(place) or caches.is_output(place)]
    if earlier is not None:
        for path in found.keys() - trees.among(found, built):
            if not (is_stamp(path) or caches.is_cache(path)):
                os.utime(f"{root}/{path}", follow_symlinks=False)
    files.replace_file(_versions_file(slot), versions)


def note_edits(slot: Slot) -> None:
    files.replace_file(_versions_file(slot), b"edited")


def _versions_file(slot: Slot) -> str:
    return f"{slot.directory}/{RECORD}.seeds"


def _link_from_slot(main: str, path: str) -> str:
    """What a seed that is a link must say. The slot has other neighbours than the main checkout has."""
    target, folder = os.readlink(f"{main}/{path}"), os.path.dirname(path)
    if os.path.isabs(target) or os.path.normpath(os.path.join(folder, target)).split("/")[0] != "..":
        return target
    # Only the first steps up are folded away. A later one may follow a link.
    place, steps = files.real_path(f"{main}/{folder}"), target.split("/")
    while steps and steps[0] in ("", ".", ".."):
        place = os.path.dirname(place) if steps.pop(0) == ".." else place
    return os.path.join(place, *steps)


def sort_out(record: Record, checkout: Checkout) -> tuple[list[str], list[str]]:
    """The seeds still there: those as they were planted, and those that were edited."""
    present = checkout.untracked_among(path for path in record.seeds if trees.exists(record.path, path))
    intact = {
        path
        for path in present
        if signature(f"{record.path}/{path}") == record.seeds[path] or _same_as_source(record, path)
    }
    return sorted(intact), [path for path in present if path not in intact]


def in_copied_caches(record: Record, paths: list[str]) -> set[str]:
    """The seeds that came with a whole cache, which its tool rewrites. One picked out may be a key."""
    if not (paths and record.repo):
        return set()
    main, known = record.repo, Caches(record.repo, [], [])
    seeded = {*record.seeds, *(folder for path in record.seeds for folder in trees.parents(path))}
    folders = {folder for path in paths for folder in trees.parents(path)}
    caches = (each for each in folders if trees.is_directory(main, each) and known.is_cache(each))

    def is_whole(cache: str) -> bool:
        inner = (f"{cache}/{name}" for name in files.names_in(f"{main}/{cache}"))
        return all(each in seeded or next(trees.leaves(main, each), None) is None for each in inner)

    return set(trees.among(paths, filter(is_whole, caches)))


def signature(path: str) -> list[int]:
    status = os.lstat(path)
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def signatures(root: str, paths: Iterable[str]) -> dict[str, list[int]]:
    """Signatures that any later write will change, so that an unchanged one proves an unchanged file."""
    found = {path: signature(f"{root}/{path}") for path in paths if trees.exists(root, path)}
    newest = max((each[-1] for each in found.values()), default=0)
    # A write in the same tick of the filesystem's clock would leave the times as they are.
    deadline = time.monotonic() + _LONGEST_TICK
    while found and time.monotonic() < deadline:
        os.utime(root)
        if os.stat(root).st_ctime_ns > newest:
            return found
        time.sleep(0.001)
    return {path: [] for path in found}


def wait_for_tick(root: str) -> None:
    """Returns once the filesystem's clock has moved on, so that the next write changes a file's times."""
    os.utime(root)
    signatures(root, ["."])


def _same_as_source(record: Record, path: str) -> bool:
    import filecmp

    ours, source = f"{record.path}/{path}", f"{record.repo}/{path}"
    if not record.repo or not os.path.lexists(source):
        return False
    kinds = {stat.S_IFMT(os.lstat(each).st_mode) for each in (ours, source)}
    if kinds == {stat.S_IFLNK}:
        return os.readlink(ours) == _link_from_slot(record.repo, path)
    filecmp.clear_cache()
    return kinds == {stat.S_IFREG} and filecmp.cmp(ours, source, shallow=False)
