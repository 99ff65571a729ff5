"""The settings and hooks that every checkout of a repository reads."""

import os

from treeward import files
from treeward.vcs import layout, markers
from treeward.vcs.sharing import TIMEOUT

PER_WORKTREE = "extensions.worktreeConfig"


def shared_paths(root: str) -> dict[str, str]:
    """Each such file or directory, with what it holds."""
    store = layout.store_of(root)
    git_dir = markers.read_path(f"{store}/store/git_target") or store
    xdg = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    configs = (f"{git_dir}/config", os.path.expanduser("~/.gitconfig"), f"{xdg}/git/config", f"{xdg}/jj")
    found = dict.fromkeys(configs, "config") | {f"{git_dir}/hooks": "hooks"}
    found |= {f"{git_dir}/info/{name}": name for name in ("exclude", "attributes")}
    return {files.real_path(path): holds for path, holds in found.items()}


def values(directory: str, key: str, *flags: str) -> list[str]:
    """What git's config has for the key. `flags` may name one of its files, or a type."""
    from treeward.vcs.git.command import Git  # loads subprocess, which `shared_paths` does without

    question = ("config", *flags, "--includes", "-z", "--get-all", "--", key)
    return Git(directory).fields(*question, ok=(0, 1, 2, 128), timeout=TIMEOUT)


def is_on(directory: str, key: str) -> bool:
    return values(directory, key, "--local", "--type=bool")[-1:] == ["true"]


def may_be_per_worktree(directory: str) -> bool:
    """With that extension, these two settings would spread from the main checkout to every worktree."""
    return not (is_on(directory, "core.bare") or values(directory, "core.worktree", "--local"))


def is_wrongly_bare(store: str) -> bool:
    """A bare clone may be named `.git` too, but it has no checked-out files beside it."""
    from treeward.vcs.git.command import Git

    if os.path.basename(store) != ".git" or not is_on(store, "core.bare"):
        return False
    return any(os.path.lexists(f"{store}/../{path}") for path in Git(store, store).fields("ls-files", "-z"))
