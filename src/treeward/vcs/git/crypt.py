"""git-crypt, which looks for its keys in each worktree's own git directory.

A slot gets a link to each of the clone's keys. So no key is ever copied, and `git-crypt lock` in a slot
deletes only a link.
"""

import os
from contextlib import suppress

from treeward import files
from treeward.vcs import trees
from treeward.vcs.git.command import Git, joined

_HOME = "git-crypt"
_KEYS = f"{_HOME}/keys"
STAMP = "treeward-keys"  # names the keys that the slot's files were checked out with


def _clones_keys(git_dir: str) -> str:
    return f"{os.path.dirname(os.path.dirname(git_dir))}/{_KEYS}"


def stamp(git_dir: str) -> bytes:
    return joined(sorted(files.names_in(_clones_keys(git_dir))))


def link_keys(git_dir: str) -> None:
    own = f"{git_dir}/{_KEYS}"
    if os.path.islink(own) or os.path.islink(f"{git_dir}/{_HOME}"):  # the user has linked them all
        return
    for name in files.names_in(_clones_keys(git_dir)):
        if not os.path.lexists(f"{own}/{name}"):
            os.makedirs(own, exist_ok=True)
            os.symlink(f"../../../../{_KEYS}/{name}", f"{own}/{name}")


def leftovers(git_dir: str) -> list[str]:
    """The keys that only this worktree has. Without them, what they encrypted would be lost."""
    shared = os.path.dirname(os.path.dirname(git_dir))
    return [
        leaf
        for leaf in trees.leaves(git_dir, _HOME)
        if not os.path.islink(path := f"{git_dir}/{leaf}")
        and os.path.isfile(path)
        and files.read_bytes(path) != files.read_bytes(f"{shared}/{leaf}")
    ]


def follow(checkout: str, git_dir: str) -> None:
    """Unlock or lock a clean worktree, if the clone has been since its files were written."""
    link_keys(git_dir)
    before, now = files.read_bytes(f"{git_dir}/{STAMP}") or b"", stamp(git_dir)
    if before == now:
        return
    git = Git(checkout, git_dir, work_tree=True)
    keys = set(os.fsdecode(before + now).split("\0")[:-1])
    filters = (_HOME if key == "default" else f"{_HOME}-{key}" for key in keys)
    listed = git.fields("ls-files", "-z", "--", *(f":(attr:filter={name})" for name in filters))
    paths = [path for path in listed if trees.exists(checkout, path)]
    for path in paths:
        with suppress(FileNotFoundError):  # git rewrites only a file whose times have changed
            os.utime(f"{checkout}/{path}", (1, 1), follow_symlinks=False)
    git.run("checkout-index", "--force", "--index", "-z", "--stdin", stdin=joined(paths))
    files.replace_file(f"{git_dir}/{STAMP}", now)
