"""Copying chosen ignored files, such as `.env`, from the main checkout into a slot."""

import os
import stat
from collections.abc import Iterable

from treeward import text
from treeward.errors import TreewardError
from treeward.pool.record import Record
from treeward.pool.site import HOME_NAME, Site
from treeward.vcs import trees
from treeward.vcs.protocol import Checkout

MAX_MANIFEST = 1 << 20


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
    return manifest


def choose(site: Site, checkout: Checkout, manifest: bytes | None) -> list[str]:
    """The files to seed. Each is ignored in the slot too, or the slot would start dirty."""
    if manifest is None:
        manifest = _checked(checkout.seed_manifest(), ".worktreeinclude")
    if not manifest.strip():
        return []
    paths = (path for path in site.repository.seed_paths(manifest) if HOME_NAME not in path.split("/"))
    return checkout.ignored_among(
        [path for path in paths if trees.occupant(checkout.path, path) in (None, path)]
    )


def displaced(record: Record, paths: Iterable[str]) -> list[str]:
    """What stands where a seed goes, and differs from it."""
    return [path for path in paths if trees.exists(record.path, path) and not _same_as_source(record, path)]


def plant(record: Record, paths: Iterable[str]) -> dict[str, list[int]]:
    """Copy the files, and return the inventory. A file that is there already stays, with no signature."""
    inventory: dict[str, list[int]] = {}
    for path in paths:
        destination = f"{record.path}/{path}"
        inventory[path] = []
        if not os.path.lexists(destination):
            os.makedirs(os.path.dirname(destination), exist_ok=True)
            trees.copy(f"{record.repo}/{path}", destination)
            inventory[path] = _signature(destination)
    return inventory


def sort_out(record: Record, checkout: Checkout) -> tuple[list[str], list[str]]:
    """The seeds still there: those as they were planted, and those that were edited."""
    present = checkout.untracked_among(path for path in record.seeds if trees.exists(record.path, path))
    intact = {
        path
        for path in present
        if _signature(f"{record.path}/{path}") == record.seeds[path] or _same_as_source(record, path)
    }
    return sorted(intact), [path for path in present if path not in intact]


def _signature(path: str) -> list[int]:
    status = os.lstat(path)
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _same_as_source(record: Record, path: str) -> bool:
    import filecmp

    ours, source = f"{record.path}/{path}", f"{record.repo}/{path}"
    if not record.repo or not os.path.lexists(source):
        return False
    kinds = {stat.S_IFMT(os.lstat(each).st_mode) for each in (ours, source)}
    if kinds == {stat.S_IFLNK}:
        return os.readlink(ours) == os.readlink(source)
    filecmp.clear_cache()
    return kinds == {stat.S_IFREG} and filecmp.cmp(ours, source, shallow=False)
