"""Where a new slot's checkout goes."""

import os

from treeward import files, text
from treeward.errors import TreewardError
from treeward.interop import treehouse
from treeward.pool.site import Site, expand_variables

PLACEHOLDERS = ("pool", "slot", "repo", "repo_parent")


def path_for(site: Site, number: int) -> str:
    if site.config.worktree_path:
        return _from_template(site, number)
    return f"{site.directory}/{number}/{site.name}{f'-{number}' if site.config.unique_leaf else ''}"


def check(site: Site) -> None:
    """Refuse a bad template now, though it matters only when the pool grows."""
    if not site.config.worktree_path:
        return
    if path_for(site, 1) == path_for(site, 2):
        raise _bad(site, "gives every slot the same directory")
    if site.config.unique_leaf:
        site.notify("worktree_path is set, so unique_leaf has no effect.")


def _from_template(site: Site, number: int) -> str:
    import re

    template = os.path.expanduser(expand_variables(site.config.worktree_path, "worktree_path"))
    used = set(re.findall(r"\{([^{}]*)\}", template))
    if unknown := used.difference(PLACEHOLDERS):
        raise _bad(site, f"has the unknown placeholder {{{min(unknown)}}}; use {', '.join(PLACEHOLDERS)}")
    if "slot" not in used or used.isdisjoint({"pool", "repo"}):
        raise _bad(site, "must contain {slot}, and {pool} or {repo}")
    repo = site.repo or site.store
    values = dict(
        zip(PLACEHOLDERS, (site.directory, str(number), site.name, os.path.dirname(repo)), strict=True)
    )
    spelt = re.sub(r"\{(\w+)\}", lambda match: values[match[1]], template)
    if not os.path.isabs(spelt):
        raise _bad(site, "must give an absolute path")
    path = os.path.realpath(spelt)
    if any(files.within(place, path) for place in (repo, site.store, site.directory)):
        raise _bad(site, "gives a path that is, or contains, the repository or the pool")
    if files.within(path, site.directory):
        if os.path.dirname(path) != f"{site.directory}/{number}":
            raise _bad(site, "may lie in the pool only as {pool}/{slot}/NAME")
    elif files.within(path, repo) or files.within(path, site.store):
        raise _bad(site, "gives a path inside the repository")
    elif files.within(path, site.home) or _in_a_pool(path):
        raise _bad(site, "gives a path inside another pool")
    return path


def _in_a_pool(path: str) -> bool:
    while path != "/":
        path = os.path.dirname(path)
        if os.path.exists(f"{path}/{treehouse.STATE_FILE}"):
            return True
    return False


def _bad(site: Site, problem: str) -> TreewardError:
    return TreewardError(f"worktree_path {text.command(site.config.worktree_path)} {problem}")
