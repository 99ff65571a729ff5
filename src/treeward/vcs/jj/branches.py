"""A task's bookmark, and the base that it lands on, under jj."""

import os
from collections.abc import Callable, Collection, Mapping

from treeward import text
from treeward.errors import TreewardError, VcsError
from treeward.vcs import litter, markers, overlaps, trees
from treeward.vcs.branches import (
    Branches,
    Destination,
    Load,
    Own,
    Plan,
    Published,
    Refused,
    Style,
    Tips,
    Work,
)
from treeward.vcs.git.remotes import Remotes
from treeward.vcs.history.commits import Commits
from treeward.vcs.jj import bookmarks, changes, disk, draft, rescue, status, workspace
from treeward.vcs.jj.checkout import JjCheckout
from treeward.vcs.jj.command import commits, quoted
from treeward.vcs.jj.status import Detail
from treeward.vcs.jj.store import Store
from treeward.vcs.protocol import Checkout, Inspection, Repository, Salvage

_AS_THE_USER = ("snapshot.auto-update-stale=false",)
_ALL_BUT_LITTER = " ~ ".join(["all()", *(f"root-glob:{quoted(f'**/{name}')}" for name in litter.NAMES)])


class JjBranches(Branches):
    converts = False
    merge_settings: tuple[str, ...] = ("merge.renames=false",)

    def __init__(self, repository: Repository) -> None:
        self.said: list[str] = []
        self.environment_in: Callable[[str], Mapping[str, str]] = lambda path: {}  # jj has no hooks
        self._repository = repository
        self._store = Store(repository.store)
        self.git_dir = self._store.git_dir

    def tips(self, name: str, remote: str) -> Tips:
        return bookmarks.sides(self._store.reader, name, remote)

    def remote_name(self, name: str, remote: str) -> str:
        return f"{name}@{remote}"

    def head_of(self, path: str) -> str:
        return status.head_of(self._store, path)

    def work_in(self, path: str, *, monitored: bool = False) -> Work:
        return self.work_from(path, status.inspect(self._store, path, exclusive=False))

    def work_from(self, path: str, seen: Inspection) -> Work:
        new = (
            leaf for each in seen.untracked if each != ".git" for leaf in trees.leaves(path, each.rstrip("/"))
        )
        return Work(seen.head, seen.branch, list(dict.fromkeys([*seen.changed, *new])))

    def had(self, path: str, branch: str, own: Own) -> list[str]:
        evolog = ("evolog", "--no-graph", "-r", commits(own.commits), "-T", 'commit.commit_id() ++ "\\n"')
        return self._store.reader.run(*evolog).decode().split()

    def published(self, branch: str, remote: str) -> list[Published]:
        tracked = bookmarks.tracked_remotes(self._store.reader, branch)
        tips = {each: self.tips(branch, each).remote for each in (remote, *tracked)}
        return [
            Published(
                self.remote_name(branch, each),
                commit,
                each in tracked,
                Destination(each, f"refs/heads/{branch}"),
            )
            for each, commit in tips.items()
            if commit
        ]

    def remotes_of(self, branches: list[str]) -> list[str]:
        tracked = (bookmarks.tracked_remotes(self._store.reader, each) for each in branches if each)
        return sorted(set[str]().union(*tracked))

    def resolve(self, revision: str, place: str) -> str:
        try:
            found = self._store.jj(markers.jj_workspace_at(place) or self._store.main).ids(f"({revision})")
        except VcsError:
            return ""
        return found[0] if len(found) == 1 and found[0].strip("0") else ""

    def introduce(self, commit: str) -> None:
        rescue.introduce(self._store, commit)

    def abandon(self, commit: str) -> None:
        rescue.withdraw(self._store, commit)
        # As after a `jj rebase`, a bookmark that was pushed does not keep the old commits in view.
        changes.abandon_unused(self._store.writer, f"::present({commits([commit])})", "bookmarks() | tags()")

    def catch_up(self, name: str, head: str) -> None:
        at = bookmarks.position(self._store.reader, name, "")
        if at not in ("", head) and self._store.git.succeeds("merge-base", "--is-ancestor", at, head):
            self._set(name, head)

    def has_left(self, tip: str, head: str) -> bool:
        """A bookmark need not be where its task is, so this asks whether `head` has been rewritten."""
        visible = f"present({commits([head])}) & ::visible_heads()"
        return tip not in ("", head) and not self._store.reader.ids(visible)

    def _set(self, name: str, commit: str, *flags: str) -> None:
        self._store.writer.record("bookmark", "set", *flags, "-r", commits([commit]), quoted(name))

    def _export(self) -> None:
        """jj does this by itself only in the main workspace of a colocated repository."""
        if self._store.colocated:
            self._store.writer.record("git", "export")

    def rename(self, old: str, new: str, path: str) -> None:
        self._set(new, bookmarks.position(self._store.reader, old, ""))
        self._store.writer.record("bookmark", "forget", f"exact:{quoted(old)}")
        if path:
            workspace.set_branch(path, new)
        self._export()

    def delete(self, name: str, commit: str) -> None:
        self._repository.drop_branch(name, commit)
        self._export()

    def description(self, seen: Inspection) -> str:
        detail: Detail = seen.detail
        return detail.current.description.strip() if detail.current.described else ""

    def commit_all(self, path: str, seen: Inspection, message: str) -> Callable[[], None]:
        """With no `message`, the change has one, and holds just what the user's own jj would put in it."""
        jj = self._store.jj(path)
        settings = (*_AS_THE_USER, *([f"snapshot.auto-track={quoted(_ALL_BUT_LITTER)}"] if message else []))
        (before,) = changes.read(jj, "@")
        whole = "\n\n".join(dict.fromkeys(filter(None, (message.strip(), before.description.strip()))))
        jj.record("commit", f"--message={whole}", touch=True, settings=settings)
        (made,) = jj.ids("@-")

        def undo() -> None:
            now = status.inspect(self._store, path, exclusive=False)
            if now.head != made or now.changed or now.operation:
                return
            jj.record("edit", commits([made]), touch=True)
            jj.record("describe", f"--message={before.description}", touch=True)
            # A bookmark would make the change count as finished.
            if seen.branch and not before.named and self.tips(seen.branch, "").local in jj.ids("@"):
                self._set(seen.branch, before.parent, "--allow-backwards")

        return undo

    def unfit(self, own: Own, base: str, tips: Tips, *, squash: bool, push: bool) -> str:
        jj, git = self._store.reader, self._store.git
        chosen = f"{commits(own.begins)}..{commits([own.head])}"
        found = changes.read(jj, chosen)
        # git would take one side of a conflict, and jj's notes about it, for the commit's files.
        landing = (each for each in found if each.commit == own.head or not squash)
        if conflicts := sorted({path for each in landing for path in each.conflicts}):
            return f"it has unresolved conflicts in {text.some(conflicts, 10)}; see `jj status` there"
        if not squash and (nameless := [each.commit[:10] for each in found if not each.described]):
            return f"it has commits with no description: {text.some(nameless)}"
        private = os.fsdecode(jj.setting("git.private-commits").output()).strip() if push else ""
        if private and (kept := jj.ids(f"({private}) & ({chosen} | remote_bookmarks()..{commits(tips)})")):
            return f"git.private-commits forbids pushing {text.some([each[:10] for each in kept])}"
        exported = bookmarks.sides(jj, base, "git").remote
        if self._store.colocated and git.resolve(f"refs/heads/{base}") != exported:
            where = text.short_path(self._store.main)
            return f"jj has not seen git's latest move of {text.printable(base)}; run `jj status` in {where}"
        return ""

    def rewrite(
        self, path: str, seen: Inspection, branch: str, plan: Plan, message: str, *, push: bool
    ) -> str:
        signed = push and self._store.jj(path).setting("git.sign-on-push").output().strip() == b"true"
        with draft.of(self._store, path) as aside:
            return aside.rewrite(plan, message, signed=signed)

    def before_sync(self, path: str, seen: Inspection) -> bool:
        detail: Detail = seen.detail
        if detail.current.conflicts:
            raise Refused(f"it has unresolved conflicts in {text.some(detail.current.conflicts, 10)}")
        if self.differing(detail.on_disk.commit, detail.current.commit):
            raise Refused("its working copy is stale; run `jj workspace update-stale` there")
        if is_editing := detail.current.commit == seen.head and bool(seen.changed or seen.untracked):
            self._store.jj(path).record("status", touch=True, settings=_AS_THE_USER)
        return is_editing

    def load(self, path: str, seen: Inspection, written: set[str]) -> Load | None:
        """Nothing has to leave. The snapshot is for a forecast, as jj would put a conflict in the files."""
        work = self.work_from(path, seen)
        if not overlaps.between(work.paths, written):
            return None
        return Load(seen.head, [], [], {}, [], [Commits(self, path).snapshot(path, work)])

    def follow(self, path: str, old: str, new: str) -> None:
        jj = self._store.jj(path)
        if self.head_of(path) == old:
            if jj.ids("@") == [old]:
                jj.record("edit", commits([new]), touch=True)
            else:
                jj.record("rebase", "-r", f"{commits([old])}..@", "--onto", commits([new]), touch=True)
        jj.update_files()

    def rebase_command(self, onto: str, begin: str) -> list[str]:
        return ["jj", "rebase", "-r", f"{begin}..@", "--onto", onto]

    def merge_command(self, name: str) -> list[str]:
        return ["jj", "rebase", "--onto", name]

    def pull_command(self, name: str, remote: str) -> list[str]:
        return ["jj", "rebase", "-b", name, "--onto", self.remote_name(name, remote)]

    def withdraw_command(self, name: str, remote: str, last: str) -> list[str]:
        jj, onto = ["jj", "-R", self._store.main], self.remote_name(name, remote)
        if last:
            return [*jj, "rebase", "-r", f"{last}..{name}", "--onto", onto]
        return [*jj, "bookmark", "set", "--allow-backwards", "-r", onto, name]

    def catch_up_command(self, seen: Inspection, branch: str) -> list[str]:
        is_editing = seen.detail.current.commit == seen.head  # one of the bookmark's own commits
        return ["jj", "new", branch] if is_editing else self.merge_command(branch)

    def differing(self, one: str, other: str) -> list[str]:
        return list(disk.differences(self._store.git, one, other))

    def move(self, checkout: Checkout, seen: Inspection, salvage: Salvage, commit: str) -> None:
        if seen.head != commit or seen.changed or not seen.detail.in_step:
            JjCheckout(self._store, checkout.path).move_to(seen._replace(leftovers=()), commit)

    def carry(self, path: str, seen: Inspection, commit: str, paths: Collection[str]) -> str:
        """The edits belong to the working-copy change, so it stays on the commit that it has."""
        detail: Detail = seen.detail
        stale = self.differing(detail.on_disk.commit, detail.current.commit)
        return "" if stale or detail.current.is_recovery else seen.head

    def attach(self, path: str, branch: str, old: str, new: str) -> bool:
        if new not in ("", old):
            self._set(branch, new, "--allow-backwards")
        workspace.set_branch(path, branch)
        return True

    def checkout_of(self, name: str) -> str:
        """Moving a bookmark changes no workspace's files."""
        if name == bookmarks.MAIN_WORKSPACE:
            raise TreewardError(
                "its base has no bookmark to land on; make one with `jj bookmark create main`"
            )
        return ""

    def advance(self, name: str, old: str, new: str) -> None:
        if bookmarks.position(self._store.reader, name, "") != old:
            raise VcsError(f"{name} has just moved")
        self._set(name, new)
        self._export()

    def destination(self, base: str, remote: str) -> Destination:
        chosen = os.fsdecode(self._store.reader.setting("git.push").output()).strip()
        return Destination(chosen or remote, f"refs/heads/{base}")

    def push(self, path: str, to: Destination, commit: str, timeout: float) -> None:
        with draft.of(self._store, path) as aside:
            aside.push(to, commit, timeout, Remotes(self._store.git, self.git_dir).limits(timeout))

    def pushed(self) -> None:
        if self._store.may_import():  # else the user's next jj command takes it in
            self._store.writer.record("git", "import")

    def undo_commands(
        self, base: str, old: str, new: str, branch: str, head: str, task: str
    ) -> list[list[str]]:
        jj = ["jj", "-R", self._store.main]
        check = [
            *jj,
            "log",
            "-r",
            f"exactly({new} & bookmarks(exact:{quoted(base)}), 1)",
            "--no-graph",
            "-T",
            "",
        ]
        move = [*jj, "bookmark", "set", "--allow-backwards"]
        return [check, [*move, "-r", head, branch], [*move, "-r", old, base]]

    def revert_commands(self, base: str, old: str, new: str, style: Style, task: str) -> list[list[str]]:
        jj, reverts = ["jj", "-R", self._store.main], f'heads({new}+:: & subject(glob:"Revert *"))'
        return [
            [*jj, "revert", "-r", f"{old}..{new}", "--onto", base],
            [*jj, "bookmark", "set", "-r", reverts, base],
        ]
