"""What a holder can leave in a worktree's own git directory: settings, hooks and other tools' files.

A baseline records what was there when the slot had just been set up. Anything beyond it is the holder's.
"""

import json
import os
from typing import NamedTuple

from treeward import files
from treeward.vcs import trees
from treeward.vcs.git import crypt, queries
from treeward.vcs.git.command import Git

_BASELINE = "treeward-baseline"
_OURS = ("treeward-", "sharedindex.", "fsmonitor--daemon")
_STRUCTURE = {"HEAD", "commondir", "gitdir", "index", "locked", "logs", "modules", "refs", "reftable", "info"}
# A submodule's git directory is a whole repository.
_REPOSITORY = {"objects", "packed-refs", "shallow", "description", "branches", "lfs", "worktrees", "rr-cache"}
_CONFIGS = ("config", "config.worktree")
# These must agree with the files, so a hand-out changes them and a reset does not.
_SHAPE = ("core.sparsecheckout", "index.sparse")
_CLONED = (
    *("core.repositoryformatversion", "core.filemode", "core.logallrefupdates", "core.worktree"),
    *("core.ignorecase", "core.precomposeunicode", "core.symlinks", "extensions.", "submodule.", "branch."),
    *("lfs.repositoryformatversion", "remote.origin."),
)

Setting = list[str]  # a key and its value, as JSON gives them back


class Baseline(NamedTuple):
    names: list[str]
    configs: dict[str, str]  # each config file's text; if it is unchanged, we need not call git
    settings: dict[str, list[Setting]]


def leftovers(git: Git, git_dir: str, residue: list[str]) -> list[str]:
    """The holder's files there, and the config files that hold settings of theirs."""
    baseline = _read_baseline(git_dir)
    found = [name for name in _names(git_dir) if name not in (*residue, *baseline.names)]
    for name, content in _configs(git_dir).items():
        if content != baseline.configs.get(name, "") and _settings(git, git_dir, name) != _wanted(
            git, git_dir, name, baseline
        ):
            found.append(name)
    return found


def remember(git: Git, git_dir: str, residue: list[str]) -> None:
    """Record what is there now as the baseline."""
    names, configs = [name for name in _names(git_dir) if name not in residue], _configs(git_dir)
    before = _read_baseline(git_dir)
    if (names, configs) != (before.names, before.configs):
        settings = {name: _settings(git, git_dir, name) for name in configs}
        content = json.dumps(Baseline(names, configs, settings))
        files.replace_file(f"{git_dir}/{_BASELINE}", content.encode(), 0o600)


def remove_leftovers(git: Git, git_dir: str, names: list[str]) -> None:
    """Remove the `leftovers`, which have been saved, and put back the keys that a checkout needs."""
    for name in names:
        if name not in _CONFIGS:
            trees.remove(f"{git_dir}/{name}")
            continue
        config = ("config", "--file", f"{git_dir}/{name}")
        present, wanted = _settings(git, git_dir, name), _wanted(git, git_dir, name, _read_baseline(git_dir))
        for key in {key for key, _ in present}:
            git.run(*config, "--unset-all", "--", key)
        for key, value in wanted:
            git.run(*config, "--add", "--", key, value)
    if os.path.isdir(f"{git_dir}/../../git-crypt") and os.path.exists(f"{git_dir}/commondir"):
        crypt.link_keys(git_dir)


def restore_leftovers(git: Git, git_dir: str, saved: str) -> None:
    """Give a worktree the leftovers that were copied to the directory `saved`."""
    for name in set(files.names_in(saved)) - {"modules"}:
        if name in _CONFIGS:
            settings, config = _settings(git, saved, name), ("config", "--file", f"{git_dir}/{name}")
            for key in {key for key, _ in settings}:
                git.run(*config, "--unset-all", "--", key, ok=(0, 5))
            for key, value in settings:
                git.run(*config, "--add", "--", key, value)
        else:
            for leaf in trees.leaves(saved, name):
                trees.duplicate(f"{saved}/{leaf}", f"{git_dir}/{leaf}", link=False)


def _names(git_dir: str) -> list[str]:
    names = set(files.names_in(git_dir)) - _STRUCTURE - set(_CONFIGS)
    if "objects" in names:
        hooks = (f"hooks/{name}" for name in files.names_in(f"{git_dir}/hooks"))
        names = (names - _REPOSITORY - {"hooks"}) | {name for name in hooks if _was_added(git_dir, name)}
    elif "git-crypt" in names:
        names = (names - {"git-crypt"}).union(crypt.leftovers(git_dir))
    return sorted(name for name in names if not name.startswith(_OURS) and not name.endswith(".lock"))


def _was_added(git_dir: str, hook: str) -> bool:
    """A clone gets hooks from git's template before it has any objects, and git-lfs adds its own unasked."""
    path, objects = f"{git_dir}/{hook}", f"{git_dir}/objects/info"
    if hook.endswith(".sample") or not (os.path.isfile(path) and os.path.exists(objects)):
        return False
    later = os.lstat(path).st_mtime_ns > os.lstat(objects).st_mtime_ns
    return later and b"git lfs " not in (files.read_bytes(path) or b"")


def _configs(git_dir: str) -> dict[str, str]:
    contents = {name: files.read_bytes(f"{git_dir}/{name}") for name in _CONFIGS}
    return {name: os.fsdecode(content) for name, content in contents.items() if content is not None}


def _settings(git: Git, directory: str, name: str) -> list[Setting]:
    """The file's settings, less those that git itself needs there."""
    if not os.path.exists(f"{directory}/{name}"):
        return []
    needed = (*_SHAPE, *_CLONED) if os.path.exists(f"{directory}/config") else _SHAPE
    return [
        [key, value]
        for key, value in queries.settings(git, "--list", "-f", f"{directory}/{name}")
        if not key.startswith(needed) and (key, value) != ("core.bare", "false")
    ]


def _wanted(git: Git, git_dir: str, name: str, baseline: Baseline) -> list[Setting]:
    if os.path.exists(f"{git_dir}/{_BASELINE}") or not os.path.exists(f"{git_dir}/commondir"):
        return baseline.settings.get(name, [])
    # git gives a new worktree the main checkout's own settings.
    return [each for each in _settings(git, f"{git_dir}/../..", name) if each[0] != "core.bare"]


def _read_baseline(git_dir: str) -> Baseline:
    try:
        return Baseline(*json.loads(files.read_bytes(f"{git_dir}/{_BASELINE}") or b""))
    except (ValueError, TypeError):
        return Baseline([], {}, {})
