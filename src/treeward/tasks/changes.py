"""Copying the user's uncommitted work into a new task."""

import stat

from treeward import files
from treeward.pool.pool import SlotPool
from treeward.pool.rescue.filling import Filling, Put
from treeward.pool.rescue.store import Notes
from treeward.pool.slot import Slot
from treeward.vcs import trees
from treeward.vcs.protocol import Checkout


def copy_of(pool: SlotPool, source: str, paths: list[str]) -> Filling:
    """`paths` are those that differ from the commit in the checkout `source`."""

    def arrange(_: Slot, checkout: Checkout, put: Put) -> None:
        root, pending = checkout.path, list(paths)
        copied: list[str] = []
        gone: list[str] = []
        for path, found in trees.look_at(source, pending):  # a submodule adds to the list
            if not (found and stat.S_ISDIR(found.st_mode)):
                (copied if found else gone).append(path)
            elif trees.is_directory(root, path) and trees.exists(source, f"{path}/.git"):
                inner = pool.branches.copy_submodule(source, root, path)
                pending += (f"{path}/{each}" for each in inner)
            elif files.is_directory(f"{source}/{path}/.git"):
                copied.append(path)  # a clone that is no submodule yet
            else:
                gone.append(path)  # a folder has taken a file's place
        trees.remove_files(root, gone)
        put(copied)

    return Filling(pool, source, arrange, Notes(), exact=False)
