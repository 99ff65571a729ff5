"""A task's bookmark, and the base that it lands on, under jj."""

from collections.abc import Callable

from treeward import files
from treeward.errors import TreewardError, VcsError
from treeward.vcs import markers, trees
from treeward.vcs.branches import Tips, Work
from treeward.vcs.jj import bookmarks, changes, rescue, status, workspace
from treeward.vcs.jj.command import commits, quoted
from treeward.vcs.jj.store import Store
from treeward.vcs.protocol import Checkout, Inspection, Repository, Salvage

_TRACK_NEW_FILES = ("snapshot.auto-track=all()", "snapshot.auto-update-stale=false")


class JjBranches:
    converts = False

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._store = Store(repository.store)
        self.git_dir = self._store.git_dir

    def tips(self, name: str, remote: str) -> Tips:
        return Tips(*bookmarks.sides(self._store.reader, name, remote))

    def remote_name(self, name: str, remote: str) -> str:
        return f"{name}@{remote}"

    def head_of(self, path: str) -> str:
        return status.head_of(self._store, path)

    def work_in(self, path: str) -> Work:
        seen = status.inspect(self._store, path, exclusive=False)
        new = (
            leaf for each in seen.untracked if each != ".git" for leaf in trees.leaves(path, each.rstrip("/"))
        )
        return Work(seen.head, seen.branch, list(dict.fromkeys([*seen.changed, *new])))

    def committed_here(self, path: str, head: str) -> bool:
        return False  # jj does not record where a commit was made

    def resolve(self, revision: str, place: str) -> str:
        try:
            found = self._store.jj(markers.jj_workspace_at(place) or self._store.main).ids(f"({revision})")
        except VcsError:
            return ""
        return found[0] if len(found) == 1 and found[0].strip("0") else ""

    def introduce(self, commit: str) -> None:
        rescue.introduce(self._store, commit)

    def abandon(self, commit: str, base: str) -> None:
        changes.abandon_unused(self._store.writer, f"{commits([base])}..present({commits([commit])})")

    def track(self, name: str, remote: str) -> None:
        """A bookmark that is made from the remote's tracks it from the start."""

    def catch_up(self, name: str, head: str) -> None:
        at = bookmarks.position(self._store.reader, name, "")
        if at not in ("", head) and self._store.git.succeeds("merge-base", "--is-ancestor", at, head):
            self._set(name, head)

    def _set(self, name: str, commit: str, *flags: str) -> None:
        self._store.writer.record("bookmark", "set", *flags, "-r", commits([commit]), quoted(name))

    def rename(self, old: str, new: str, path: str) -> None:
        self._set(new, bookmarks.position(self._store.reader, old, ""))
        self._store.writer.record("bookmark", "forget", f"exact:{quoted(old)}")
        if path:
            workspace.set_branch(path, new)

    def delete(self, name: str, commit: str) -> None:
        self._repository.drop_branch(name, commit)

    def commit_all(self, path: str, message: str) -> Callable[[], None]:
        jj = self._store.jj(path)
        jj.record("status", touch=True, settings=_TRACK_NEW_FILES)
        (before,) = changes.read(jj, "@")
        jj.record("commit", f"--message={message}", touch=True, settings=_TRACK_NEW_FILES)

        def undo() -> None:
            jj.record("edit", "@-", touch=True)
            jj.record("describe", f"--message={before.description}", touch=True)

        return undo

    def move(self, checkout: Checkout, seen: Inspection, salvage: Salvage, commit: str, branch: str) -> None:
        if seen.head != commit or seen.changed:
            checkout.reset(seen._replace(leftovers=()), salvage, commit)
        if branch:
            self._set(branch, commit, "--allow-backwards")
            workspace.set_branch(checkout.path, branch)

    def checkout_of(self, name: str) -> str:
        """Moving a bookmark changes no workspace's files."""
        if name == bookmarks.MAIN_WORKSPACE:
            raise TreewardError(
                "its base has no bookmark to land on; make one with `jj bookmark create main`"
            )
        return ""

    def in_the_way(self, path: str, old: str, new: str) -> str:
        return ""

    def advance(self, name: str, old: str, new: str) -> None:
        if bookmarks.position(self._store.reader, name, "") != old:
            raise VcsError(f"{name} has just moved")
        self._set(name, new)
        if files.is_directory(f"{self._store.main}/.git"):
            self._store.writer.record("git", "export")

    def pushed(self) -> None:
        if self._store.may_import():  # else the user's next jj command takes it in
            self._store.writer.record("git", "import")

    def undo_commands(self, base: str, old: str, branch: str, head: str) -> list[list[str]]:
        move = ["jj", "-R", self._store.main, "bookmark", "set", "--allow-backwards"]
        return [[*move, "-r", old, base], [*move, "-r", head, branch]]
