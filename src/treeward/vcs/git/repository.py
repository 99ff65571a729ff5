"""A git clone: its remotes, branches and registered worktrees."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from treeward import files, text
from treeward.errors import TreewardError
from treeward.vcs import durable, markers, trees
from treeward.vcs.git import branch_names, queries, registering, remotes, submodules
from treeward.vcs.git.checkout import GitCheckout, Remains
from treeward.vcs.git.command import Git
from treeward.vcs.git.rescue import saved_state
from treeward.vcs.git.state.status import ignored_and_listed
from treeward.vcs.git.state.tree import Tree
from treeward.vcs.protocol import Base, Branch, Damaged, NoRepository, Registration, Repository
from treeward.vcs.runner import outputs

_PREFIX = "treeward-"


class GitRepository(Repository):
    flavor = "git"

    def __init__(self, store: str, root: str | None, caller: str | None = None) -> None:
        self.store = self.git_dir = store
        self.root = root
        self._caller = caller
        self._git = Git(root or store, store)
        self._remotes = remotes.Remotes(self._git, store)

    @property
    def fetch_timeout(self) -> float:
        return self._remotes.timeout

    @fetch_timeout.setter
    def fetch_timeout(self, seconds: float) -> None:
        self._remotes.timeout = seconds

    @classmethod
    def discover(cls, directory: str) -> "GitRepository":
        git = Git(directory)
        questions = ("--path-format=absolute", "--git-common-dir", "--git-dir")
        where = git.start("rev-parse", "--is-inside-work-tree", "--show-cdup", *questions, ok=(0, 128))
        answer, config = outputs(where, git.start(*remotes.QUERY, ok=(0, 1, 128)))
        if where.status:
            raise NoRepository(f"no git repository here: {where.errors.removeprefix('fatal: ')}")
        inside, _, rest = os.fsdecode(answer)[:-1].partition("\n")
        up, _, rest = rest.partition("\n") if inside == "true" else ("", "", rest)
        places = rest.split("\n")
        if len(places) != 2:  # a line break in a path, or a git directory whose work tree is elsewhere
            places = [git.line("rev-parse", questions[0], question) for question in questions[1:]]
        store, caller = map(files.real_path, places)
        here = files.real_path(os.path.join(directory, up)) if inside == "true" else None
        settings = remotes.parse(config)
        if here and caller == store:
            root: str | None = here
        elif work_tree := settings.get("core.worktree"):
            root = files.real_path(os.path.join(store, work_tree[-1]))
        elif os.path.basename(store) == ".git" and not remotes.is_on(settings, "core.bare"):
            root = os.path.dirname(store)
        else:
            root = None if here is None or markers.slot_of(here) else here
        repository = cls(store, root, caller)
        repository._remotes.settings = settings
        return repository

    @classmethod
    def reopen(cls, store: str, root: str | None) -> "GitRepository":
        if not os.path.lexists(f"{store}/HEAD"):
            raise NoRepository(f"its repository {text.short_path(store)} is gone")
        return cls(store, root if root and os.path.isdir(root) else None)

    def remote(self, preferred: str) -> str:
        names = self._remotes.names()
        if preferred and preferred not in names:
            raise TreewardError(f"the configured remote {preferred!r} does not exist")
        names = [each for each in names if not each.startswith(remotes.FORK_PREFIX)] or names
        if preferred or "origin" in names or len(names) < 2:
            return preferred or ("origin" if "origin" in names else "".join(names))
        tracked = self._git.line("config", f"branch.{queries.current_branch(self._git)}.remote", ok=(0, 1))
        if chosen := next((name for name in (tracked, "upstream") if name in names), ""):
            return chosen
        raise TreewardError(
            f"cannot choose among the remotes {text.some(names)}: set `remote` in treeward.toml"
        )

    def git_settings(self) -> remotes.Settings:
        return self._remotes.settings

    def fetch(self, remote: str, timeout: float) -> None:
        self._remotes.fetch(remote, timeout)
        self._remotes.learn_default_branch(remote, timeout)

    def base(self, name: str, remote: str) -> Base:
        if name:
            tips = self._tips(name, remote)
            if not tips and remote and not self._remotes.fetches_every_branch(remote):
                widen = text.command("git", "remote", "set-branches", "--add", remote, name)
                raise TreewardError(
                    f"base branch {name!r} does not exist here, and this clone fetches only some of "
                    f"{remote}'s branches. To fetch that one too: {widen}"
                )
            if not tips:
                where = f"here or on {remote}" if remote else "here"
                raise TreewardError(f"base branch {name!r} does not exist {where}; give a plain branch name")
        else:
            name, tips = self._default_branch(remote)
        return Base(name, self.newer_tip(tips))

    def newer_tip(self, tips: list[str]) -> str:
        """The remote's commit, unless the local branch is strictly ahead of it."""
        ahead = len(tips) == 2 and self._git.succeeds("merge-base", "--is-ancestor", tips[1], tips[0])
        return tips[0] if ahead else tips[-1]

    def _default_branch(self, remote: str) -> Branch:
        prefix = f"refs/remotes/{remote}/"
        # The usual names are asked for in the same call, which nearly always saves a second one.
        usual = {f"{prefix}{name}": f"refs/heads/{name}" for name in ("main", "master")}
        listing = ("for-each-ref", "--format=%(refname) %(objectname) %(symref)", f"{prefix}HEAD")
        rows = [line.split(" ") for line in self._git.lines(*listing, *usual, *usual.values())]
        commits = {ref: commit for ref, commit, _ in rows}
        target = next((symref for ref, _, symref in rows if ref == f"{prefix}HEAD"), "")
        if target in usual and target in commits:
            tips = [commits[ref] for ref in (usual[target], target) if ref in commits]
            return Branch(target.removeprefix(prefix), list(dict.fromkeys(tips)))
        if remote and not target:  # git does not list one whose branch is gone
            target = self._git.line("symbolic-ref", "--quiet", f"{prefix}HEAD", ok=(0, 1))
        declared = target.removeprefix(prefix)
        if target in (refs := self._refs(declared, remote)):
            return Branch(declared, list(dict.fromkeys(refs.values())))

        def guesses() -> Iterator[str]:
            usual = [self._git.line("config", "init.defaultBranch", ok=(0, 1)), "main", "master"]
            # The main checkout may be on any branch, so a usual name that the remote has comes first.
            yield from (name for name in usual if f"{prefix}{name}" in self._refs(name, remote))
            yield queries.current_branch(self._git)
            yield from usual

        # The remote has dropped the declared branch, so a local one of that name is probably out of date.
        for name in chain((guess for guess in guesses() if guess != declared), [declared]):
            if tips := self._tips(name, remote):
                return Branch(name, tips)
        if not self._git.run("rev-list", "-n", "1", "--all"):
            raise TreewardError("this repository has no commits yet; make one, then try again")
        raise TreewardError("cannot tell which branch to start from; pass --base or set base_branch")

    def _tips(self, name: str, remote: str) -> list[str]:
        """The branch's distinct commits: the local one first, then the remote's."""
        return list(dict.fromkeys(self._refs(name, remote).values()))

    def _refs(self, name: str, remote: str, *others: str) -> dict[str, str]:
        if name in ("", "HEAD") or "\0" in name:
            return {}
        return queries.tips(self._git, [*queries.branch_refs(name, remote), *others])

    def is_pushed_or_merged(self, head: str, base: str, remote: str) -> bool:
        from treeward.vcs.git import merged  # it loads several more modules, which `get` does not need

        tips = self._tips(base, remote) or self._default_branch(remote).tips
        return merged.is_pushed_or_merged(self._remotes.bounded(self._git), self.store, head, tips)

    def is_merged(self, head: str, tips: list[str], begins: Sequence[str] = ()) -> bool:
        from treeward.vcs.git.merged import is_merged

        return is_merged(self._remotes.bounded(self._git), self.store, head, tips, begins)

    def commits_ahead(self, head: str, base: str) -> int:
        return int(self._git.line("rev-list", "--count", head, "--not", base, "--"))

    def find_branch(self, name: str, remote: str) -> str:
        branch_names.require_valid(self._git, name)
        found = self._refs(name, remote, *branch_names.rivals(name))
        if f"refs/heads/{name}" not in found:
            rivals = [ref for ref in branch_names.rivals(name) if ref in found]
            branch_names.require_unambiguous(name, self._remotes.names(), rivals)
        return next(iter(found.values()), "")

    def drop_branch(self, name: str, commit: str) -> None:
        if self._git.resolve(f"refs/heads/{name}") == commit and not self.branch_checkout(name):
            self._git.run("update-ref", "-d", f"refs/heads/{name}", commit)

    def branch_checkout(self, name: str) -> str:
        ref = f"refs/heads/{name}"
        for worktree in queries.worktrees(self._git):
            if worktree.ref == ref:
                return files.real_path(worktree.path)
        for registration in [Registration("", self.root or self.store, ""), *self.registrations()]:
            git_dir = self._git_dir_of(registration.worktree_id) if registration.worktree_id else self.store
            # HEAD is detached during a rebase, but the branch is still taken.
            names = (
                files.read_bytes(f"{git_dir}/{kind}/head-name") for kind in ("rebase-merge", "rebase-apply")
            )
            if os.fsencode(f"{ref}\n") in names:
                return registration.path
        return ""

    def new_worktree_id(self, token: str) -> str:
        """An id is never reused, so a stale checkout cannot share an index with a live one."""
        return _PREFIX + token

    def _is_ours(self, worktree_id: str) -> bool:
        """An adopted worktree keeps the name that git gave it, which git may later give to another."""
        return worktree_id.startswith(_PREFIX) or os.path.exists(
            f"{self._git_dir_of(worktree_id)}/{markers.SLOT_MARKER}"
        )

    def _git_dir_of(self, worktree_id: str) -> str:
        if worktree_id in ("", ".", "..") or "/" in worktree_id:
            raise Damaged(f"its record names no worktree: {worktree_id!r}")
        return f"{self.store}/worktrees/{worktree_id}"

    def register(self, path: str, worktree_id: str, slot: str, commit: str) -> None:
        registering.register(self._git, self.store, self._remotes.settings, path, worktree_id, slot, commit)

    def unregister(self, path: str, worktree_id: str) -> None:
        if not self._is_ours(worktree_id):
            return
        git_dir = self._git_dir_of(worktree_id)
        if worktree_id.startswith(_PREFIX):
            registering.discard_drafts(self.store, path, worktree_id)
        files.remove_file(f"{git_dir}/gitdir")  # from here on git passes over the rest
        durable.sync_all([git_dir])
        trees.remove(git_dir)
        trees.remove_if_empty(f"{self.store}/worktrees")

    def registrations(self, known: Iterable[str] = ()) -> list[Registration]:
        return [
            Registration(name, path, markers.read_path(f"{self._git_dir_of(name)}/{markers.SLOT_MARKER}"))
            for name, path in markers.linked_checkouts(self.store, known).items()
        ]

    def lock_reason(self, worktree_id: str) -> str | None:
        lock = f"{self._git_dir_of(worktree_id)}/locked"
        reason = files.read_bytes(lock) if self._is_ours(worktree_id) else None
        return None if reason is None else os.fsdecode(reason).strip()

    def relink(self, path: str, worktree_id: str, slot: str) -> None:
        git_dir = self._git_dir_of(worktree_id)
        submodules.relink(Tree(path, git_dir), git_dir)
        files.replace_file(f"{git_dir}/gitdir", os.fsencode(f"{path}/.git\n"))
        markers.mark(git_dir, slot)
        files.replace_file(f"{path}/.git", os.fsencode(f"gitdir: {git_dir}\n"))

    def checkout(self, path: str, worktree_id: str) -> GitCheckout:
        git_dir = files.real_path(self._git_dir_of(worktree_id))
        if files.has_symlink(path):
            raise Damaged("a symlink has taken the place of its directory")
        if markers.git_dir_of(path) != git_dir or not self._is_ours(worktree_id):
            raise Damaged("its .git file is missing or names another worktree")
        if markers.read_path(f"{git_dir}/gitdir") != f"{path}/.git":
            raise Damaged("git's registration for it is missing or names another directory")
        return GitCheckout(path, git_dir, self._remotes, self._caller)

    def remains(self, worktree_id: str, empty: str) -> GitCheckout | None:
        git_dir = self._git_dir_of(worktree_id)
        registered = self._is_ours(worktree_id) and os.path.exists(f"{git_dir}/gitdir")
        return Remains(empty, git_dir, self._remotes, None) if registered else None

    def seed_paths(self, manifest: bytes) -> list[str]:
        return ignored_and_listed(Git(self.root), manifest) if self.root else []

    def recover(self, state: Any, directory: str) -> tuple[str, str]:
        from treeward.vcs.git.rescue import restoring

        part, *inner = saved_state.load(state)
        restoring.unbundle(self._git, self.store, directory)
        self._remotes.lenders += ((each.path, f"{directory}/{each.copy}") for each in inner if each.copy)
        if part.head and not self._git.resolve(f"{part.head}^{{commit}}"):
            raise TreewardError(f"this repository lacks the commit {part.head} that the rescue stood on")
        return part.head, part.branch

    def unpin(self, *rescue_ids: str) -> None:
        chosen = set(rescue_ids)
        space = f"{saved_state.RESCUE_PINS}/{rescue_ids[0]}" if len(chosen) == 1 else saved_state.RESCUE_PINS
        refs = queries.ref_names(self._git, space)
        self._git.update_refs(f"delete {ref}" for ref in refs if ref.split("/")[3] in chosen)
