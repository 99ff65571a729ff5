"""Where a task's branch is pushed, and which repository on GitHub has its request."""

import os
import re
from contextlib import suppress
from functools import cached_property
from urllib.parse import urlsplit

from treeward.errors import TreewardError
from treeward.pool.acquire import fetching
from treeward.pool.pool import SlotPool
from treeward.tasks import task as tasks
from treeward.tasks.lineage import Line
from treeward.tasks.pull_requests import gh, last_seen
from treeward.tasks.pull_requests.github import Found, GitHub, Repository, Wanted
from treeward.tasks.pull_requests.last_seen import Entry
from treeward.vcs import publishing
from treeward.vcs.branches import Destination
from treeward.vcs.history.commits import Commits
from treeward.vcs.runner import Call


class Places:
    """It remembers what it has learnt about the remotes, so it serves one command."""

    def __init__(self, pool: SlotPool) -> None:
        self._pool = pool
        self.publisher = publishing.of(pool.repository)
        self._repositories: dict[tuple[str, bool], Repository | None] = {}
        self._fetched: set[str] = set()

    def entry(self, line: Line) -> Entry:
        """Of the branch that the task's checkout stands on, with the place that it is pushed to."""
        in_checkout = self.publisher.branch_in(line.path) if os.path.isdir(line.path) else ""
        known = last_seen.entry(self._pool.store, line.lease.task_id, in_checkout or line.lease.branch)
        is_bound = known.adopted or (known.request and known.request.is_open)
        if is_bound and known.remote in self._remotes:  # a request cannot move to another branch
            return known
        to = self.publisher.destination(known.branch, self._pool.remote)
        # A branch that was made from the remote's base follows that, and `git push` might send it there.
        if to.branch != known.branch and to.branch in (
            line.base,
            self._default,
        ):
            to = to._replace(ref=f"refs/heads/{known.branch}")
        is_same = (known.remote, known.ref) == (to.remote, to.ref)
        return known if is_same else Entry(known.branch, to.remote, to.ref)

    @cached_property
    def _default(self) -> str:
        return self._pool.base().name

    @cached_property
    def _remotes(self) -> list[str]:
        return self.publisher.remotes()

    def fetch(self, remote: str) -> None:
        """Once, if it is a remote and not a bare URL."""
        if remote in self._fetched or remote not in self._remotes:
            return
        if remote == self._pool.remote:
            fetching.fetch(self._pool)
        else:
            self._pool.repository.fetch(remote, self._pool.config.fetch_timeout)
        self._fetched.add(remote)

    def obtain(self, found: Found) -> None:
        """Its branch may have been deleted before its last commits were fetched. GitHub keeps them."""
        pool = self._pool
        commits = Commits(pool.branches, pool.repo or pool.branches.git_dir)
        if not commits.git.resolve(f"{found.commit}^{{commit}}"):
            commits.fetch_ref(
                self.remote, f"refs/pull/{found.request.number}/head", pool.config.fetch_timeout
            )

    @cached_property
    def remote(self) -> str:
        """The one that requests go to. As for gh, a remote named upstream comes before origin."""
        chosen, mark = self._chosen
        if mark == "base":
            return chosen
        upstream = (
            not self._pool.config.remote and "upstream" in self._remotes and self.repository("upstream")
        )
        return "upstream" if upstream else self._pool.remote

    @cached_property
    def _chosen(self) -> tuple[str, str]:
        return self.publisher.chosen_for_gh()

    @cached_property
    def github(self) -> GitHub | None:
        """None without gh, and on another forge."""
        found = self.repository(self.remote) if self.remote and gh.is_installed() else None
        if found and self._chosen[1].count("/") == 1:
            found = Repository(found.host, *self._chosen[1].split("/"))
        return GitHub(found, self._pool.config.fetch_timeout) if found else None

    def require_login(self) -> None:
        """An Enterprise host that gh has no login for can be told from another forge only by its name."""
        if self.remote and gh.is_installed() and not self.github:
            for found in filter(None, map(parse, self.publisher.urls(self.remote))):
                if {"github", "ghe"}.intersection(re.split(r"[.-]", found.host)):
                    raise gh.no_login(found.host)

    def wanted(self, entry: Entry) -> Wanted | None:
        """None if the branch is not pushed to the same GitHub."""
        source = self.repository(entry.remote, push=True)
        if not (self.github and source and source.host == self.github.repository.host):
            return None
        known = entry.request if entry.repository == str(self.github.repository) else None
        return Wanted(known.number if known else 0, source.owner, destination(entry).branch)

    def repository(self, remote: str, *, push: bool = False) -> Repository | None:
        if (remote, push) not in self._repositories:
            found = (self._on_github(url) for url in dict.fromkeys(self.publisher.urls(remote, push=push)))
            self._repositories[remote, push] = next(filter(None, found), None)
        return self._repositories[remote, push]

    def _on_github(self, url: str) -> Repository | None:
        found, timeout = parse(url), self._pool.config.fetch_timeout
        if not found or gh.knows(found.host, timeout):
            return found
        host = "" if url.startswith("http") else _behind_ssh_alias(found.host, timeout)
        return found._replace(host=host) if host not in ("", found.host) and gh.knows(host, timeout) else None

    def remote_of(self, fork: Repository) -> str:
        """One is added if there is none, with the same kind of URL as the repository's own."""
        for name in self._remotes:
            if str(self.repository(name)) == str(fork):
                return name
        url = next(each for each in self.publisher.urls(self.remote) if parse(each))
        url = re.sub(r"[^/:]+/[^/]+/?$", lambda _: f"{fork.owner}/{fork.name}.git", url)
        self._remotes.append(name := self.publisher.add_fork(fork.owner, url))
        return name


def destination(entry: Entry) -> Destination:
    return Destination(entry.remote, entry.ref)


def parse(url: str) -> Repository | None:
    if "://" not in url and (short := re.fullmatch(r"([^/:]+):/?(.*)", url)):
        url = f"ssh://{short[1]}/{short[2]}"
    try:
        parts = urlsplit(url)
    except ValueError:
        return None
    names = parts.path.strip("/").removesuffix(".git").split("/")
    if not parts.hostname or len(names) != 2:
        return None
    return Repository(_usual_name(parts.hostname), *names)


def _usual_name(host: str) -> str:
    return "github.com" if host.endswith(".github.com") else host  # such as ssh.github.com


def _behind_ssh_alias(alias: str, timeout: float) -> str:
    """People with two accounts give each a name in ~/.ssh/config. `ssh -G` only reads that."""
    with suppress(TreewardError):
        shown = os.fsdecode(Call(["ssh", "-G", "--", alias], ["ssh"], os.environ, timeout=timeout).output())
        if found := re.search(r"(?m)^hostname (\S+)", shown):
            return _usual_name(found[1].lower())
    return ""


def task_ids(pool: SlotPool) -> set[str]:
    return {each.lease.task_id for each in tasks.every(pool)}
