"""Pushing a branch, with git's own push, from the task's worktree, to where git would push it."""

import os
from typing import Any

from treeward import text
from treeward.errors import VcsError
from treeward.vcs.branches import Destination
from treeward.vcs.git.command import Git
from treeward.vcs.git.remotes import await_remote
from treeward.vcs.runner import Call

_FIELDS = ("push:remotename", "push:remoteref", "upstream:remotename", "upstream:remoteref")


def destination(git: Git, branch: str, usual_remote: str) -> Destination:
    ref = f"refs/heads/{branch}"
    shown = "%00".join(f"%({field})" for field in ("refname", *_FIELDS))
    rows = (line.split("\0") for line in git.lines("for-each-ref", f"--format={shown}", ref))
    links = {name: fields for name, *fields in rows}
    remote, mapped, followed_remote, followed = links.get(ref, [""] * len(_FIELDS))
    if remote in ("", "."):
        remote = git.line("config", "remote.pushDefault", ok=(0, 1)) or usual_remote
    to_upstream = git.line("config", "push.default", ok=(0, 1)) in ("upstream", "tracking")
    ref = mapped or (followed if to_upstream and remote == followed_remote else "") or ref
    was_there = (remote, ref) == (followed_remote, followed) or git.resolve(f"refs/remotes/{remote}/{branch}")
    return Destination(remote, ref, bool(was_there))


def anchored(git: Git, remote: str, root: str) -> list[str]:
    """Settings by which a URL that is a path relative to `root` leads to the same place from anywhere."""
    keys = (f"remote.{remote}.url", f"remote.{remote}.pushurl")
    urls = (url for key in keys for url in git.fields("config", "-z", "--get-all", key, ok=(0, 1)))
    relative = (url for url in urls if not os.path.isabs(url) and os.path.exists(f"{root}/{url}"))
    return [f"url.{root}/{url}.insteadOf={url}" for url in relative]


def push(git: Git, to: Destination, commit: str, timeout: float, limits: dict[str, Any]) -> list[str]:
    """The base's push, which is never by force."""
    if to.was_there and (there := _refs_if_known(git, to, timeout, limits)) and to.ref not in there:
        raise VcsError(f"{text.printable(to.name)} has been deleted, and a push would make it again")
    call = start(git, to, commit, limits)
    try:
        await_remote(call, timeout)
    except VcsError:
        # The connection may have failed after the remote took the commit.
        if _refs_if_known(git, to, timeout, limits).get(to.ref) != commit:
            raise
    return [call.errors] if call.errors else []


def start(git: Git, to: Destination, commit: str, limits: dict[str, Any], *more: str) -> Call:
    """Push nothing but this one ref, whatever the user's settings would add."""
    flags = ("--quiet", "--no-follow-tags", "--recurse-submodules=no", *more, "--end-of-options")
    settings = [f"remote.{to.remote}.mirror=false"]
    return git.start(
        "push", *flags, to.remote, f"{commit}:{to.ref}", settings=settings, hooks=True, foreign=True, **limits
    )


def remote_refs(
    git: Git, remote: str, refs: list[str], timeout: float, limits: dict[str, Any]
) -> dict[str, str]:
    call = git.start("ls-remote", "--end-of-options", remote, *refs, foreign=True, **limits)
    await_remote(call, timeout)
    rows = (line.partition("\t") for line in call.errors.split("\n"))  # where a foreign call has its output
    return {ref: commit for commit, tab, ref in rows if tab}


def _refs_if_known(git: Git, to: Destination, timeout: float, limits: dict[str, Any]) -> dict[str, str]:
    """The remote's HEAD and that ref. Nothing, if the remote is empty or cannot be asked."""
    try:
        return remote_refs(git, to.remote, ["HEAD", to.ref], timeout, limits)
    except VcsError:
        return {}
