"""What tasks need from a version control system, beyond what the pool does."""

from collections.abc import Callable, Collection, Mapping
from enum import StrEnum
from typing import NamedTuple, Protocol

from treeward import text
from treeward.errors import TreewardError, VcsError
from treeward.vcs.protocol import Checkout, Inspection, Salvage


class Tips(NamedTuple):
    """A branch's commits. Either is "" if the branch does not exist there."""

    local: str
    remote: str

    @property
    def commits(self) -> list[str]:
        return list(dict.fromkeys(filter(None, self)))


class Destination(NamedTuple):
    """A remote's branch, to which a push goes."""

    remote: str
    ref: str
    was_there: bool = False  # as far as this clone knows

    @property
    def branch(self) -> str:
        return self.ref.removeprefix("refs/heads/")

    @property
    def name(self) -> str:
        return f"{self.remote}/{self.branch}"


class Published(NamedTuple):
    name: str
    commit: str
    is_followed: bool  # the local branch has it as its upstream
    at: Destination


class Work(NamedTuple):
    head: str
    branch: str
    paths: list[str]  # the files that differ from `head`, new and deleted ones included


class Own(NamedTuple):
    """A task's own commits, against its base."""

    head: str
    commits: dict[str, list[str]]  # each with its parents, oldest first
    begins: list[str]  # the commits that they follow. There are several only after certain merges.
    left_out: list[str]  # commits below them that the base lacks, and that must not land
    behind: int


class Style(StrEnum):
    REBASE = "rebase"
    SQUASH = "squash"
    MERGE = "merge"


class Plan(NamedTuple):
    style: Style
    own: Own
    onto: str
    picks: list[str] | None = None  # the commits to rebase, if the style needs that
    for_sync: bool = False  # then `own` may be somebody else's commits, which go onto the task's

    @property
    def changes_nothing(self) -> bool:
        """Whether the task's commits can land just as they are."""
        return (
            self.style == Style.REBASE
            and self.picks == list(self.own.commits)
            and self.own.begins == [self.onto]
        )


class Load(NamedTuple):
    """The uncommitted work that must leave a checkout while it is rebased."""

    head: str
    paths: list[str]  # files, which the caller moves
    deleted: list[str]
    staged: dict[str, str]  # the index's "mode object" for each path, or "" if it has none
    intended: list[str]  # marked by `git add --intent-to-add`
    # Commits on `head` of the files and of the index. They are made only if there is something to merge.
    snapshots: list[str]


class Conflict(TreewardError):
    def __init__(self, paths: list[str]) -> None:
        super().__init__(f"it conflicts in {text.some(paths, 10)}")
        self.paths = paths


class Refused(VcsError):
    """git or jj, or one of the user's hooks, would not do what the user would have asked."""


class Stopped(NamedTuple):
    operation: str = ""
    head: str = ""  # the commit that aborting goes back to, if the operation has detached HEAD


class Branches(Protocol):
    """A method with a body gives the answer of a system that lacks the feature, or needs no help."""

    git_dir: str  # the git repository that holds the commits
    converts: bool  # whether files pass through .gitattributes' filters on their way into a commit
    merge_settings: tuple[str, ...]  # with these, git's merges forecast this system's
    said: list[str]  # what the user's hooks have printed
    environment_in: Callable[[str], Mapping[str, str]]  # what they get in each checkout; a caller may set it

    def tips(self, name: str, remote: str) -> Tips: ...

    def clashing(self, name: str) -> list[str]:
        """The branches that cannot exist beside one of this name, as `fix` cannot beside `fix/login`."""
        return []

    def remote_name(self, name: str, remote: str) -> str:
        """What the user calls the remote's branch."""

    def head_of(self, path: str) -> str: ...

    def work_in(self, path: str, *, monitored: bool = False) -> Work:
        """Takes no lock, and changes no work. `monitored` lets a file monitor answer, for display only."""

    def work_from(self, path: str, seen: Inspection) -> Work:
        """`work_in`, which need not look again at what has just been inspected."""

    def stopped_in(self, path: str) -> Stopped:
        """The operation that has stopped halfway in the checkout, if any."""
        return Stopped()  # no operation of jj stops halfway

    def copy_submodule(self, source: str, checkout: str, path: str) -> list[str]:
        """Check a submodule out at the commit that `source` has. Returns what is uncommitted in it there."""
        return []  # jj leaves submodules alone

    def committed_here(self, path: str, head: str) -> bool:
        """Whether `head` contains a commit that is known to have been made in this checkout."""
        return False  # jj does not record where a commit was made

    def made(self, path: str, branch: str) -> set[str]:
        """The commits that are known to have been made in that checkout, if any, or on that branch."""
        return set()

    def created_at(self, branch: str) -> str:
        """The commit that the branch was made at, or "" if that is not known."""
        return ""

    def had(self, path: str, branch: str, own: Own) -> list[str]:
        """The commits that the logs say the task has had. `Lineage.had` adds those of its syncs."""

    def new_name(self, name: str, seconds: float) -> str:
        """What the user has renamed the branch to within that time, or ""."""
        return ""

    def published(self, branch: str, remote: str) -> list[Published]:
        """The remote branches that may be this one's."""

    def remotes_of(self, branches: list[str]) -> list[str]:
        """The remotes that these branches follow, or have been set to be pushed to."""

    def resolve(self, revision: str, place: str) -> str:
        """The commit that a user standing in `place` means, or ""."""

    def introduce(self, commit: str) -> None:
        """Make usable a commit that was put straight into `git_dir`."""
        return  # git can use any commit that it has

    def abandon(self, commit: str) -> None:
        """Stop showing the commit and its ancestors, except those that something else needs."""
        return  # git shows only what a ref names

    def track(self, name: str, remote: str) -> None:
        """Have the branch follow the remote's branch of the same name, unless it follows one already."""
        return  # a bookmark that is made from the remote's tracks it from the start

    def catch_up(self, name: str, head: str) -> None:
        """Bring the branch forward to `head`, where committing does not do that by itself."""
        return  # git's branches follow their checkouts

    def has_left(self, tip: str, head: str) -> bool:
        """Whether a branch that is now at `tip` has moved on from a task that was parked at `head`."""

    def rename(self, old: str, new: str, path: str) -> None:
        """`path` is the checkout that stands on the branch, or ""."""

    def delete(self, name: str, commit: str) -> None:
        """Delete the branch if it is still at `commit` and no checkout has it."""

    def description(self, seen: Inspection) -> str:
        """The message that the uncommitted work has been given already, or ""."""
        return ""

    def unmerged(self, seen: Inspection) -> list[str]:
        """The uncommitted paths whose conflicts have not been resolved."""
        return []  # jj may have yet to see the files that resolve them, so `unfit` tells

    def commit_all(self, path: str, seen: Inspection, message: str) -> Callable[[], None]:
        """Commit all the work in a checkout. The function returned undoes that, unless work has gone on."""

    def after_commit(self, path: str, seen: Inspection) -> Inspection | None:
        """The checkout as `commit_all` has left it, if that can be told without another look."""
        return None

    def unfit(self, own: Own, base: str, tips: Tips, *, squash: bool, push: bool) -> str:
        """Why the commits must not land on `base` as they are, or ""."""
        return ""

    def rewrite(
        self, path: str, seen: Inspection, branch: str, plan: Plan, message: str, *, push: bool
    ) -> str:
        """Make the commit that is to land. The checkout and its `branch` may go there. Raises Conflict."""

    def rewrites_unattended(self, path: str) -> bool:
        """Whether checkouts may be rewritten side by side, as no hook or signing could want the terminal."""
        return False  # jj's operations must take turns

    def was_rewriting(self, path: str, *, for_sync: bool = False) -> bool:
        """Whether the checkout is where `rewrite` has left it, and not where somebody has taken it since."""
        return False  # jj rewrites in a draft, which changes no workspace

    def quit_rewriting(self, path: str) -> None:
        """Forget what an unfinished `rewrite` had yet to do. No file changes."""
        return

    def before_sync(self, path: str, seen: Inspection) -> bool:
        """Whether it has changed the checkout's head, by recording edits that belong to that commit."""
        return False

    def load(self, path: str, seen: Inspection, written: set[str]) -> Load | None:
        """For a rebase that may write `written`. Changes nothing. Raises Refused if some cannot come."""

    def unload(self, path: str, load: Load, head: str, saved: str, put_back: Callable[[], bool]) -> bool:
        """Redo the work on `head`, which is checked out. It may be called again after an interruption.

        The directory `saved` has the files, and `put_back` moves in those that nothing is in the way of.
        Returns False if newer work has kept some of it out. Raises Conflict before it changes anything.
        """
        return True  # jj takes its working copy along

    def follow(self, path: str, old: str, new: str) -> None:
        """Take the checkout and its uncommitted work from `old` to `new`, unless `rewrite` has done that."""
        return

    def rebase_command(self, onto: str, begin: str) -> list[str]:
        """What the user would run to rebase only the commits after `begin`."""

    def merge_command(self, name: str) -> list[str]:
        """What the user would run in a checkout to take in that branch's commits, and lose no work."""

    def pull_command(self, name: str, remote: str) -> list[str]: ...

    def withdraw_command(self, name: str, remote: str, last: str) -> list[str]:
        """What puts the branch on the remote's, and keeps only its commits after `last`, or for "" none."""

    def catch_up_command(self, seen: Inspection, branch: str) -> list[str]:
        """What takes a checkout to its branch, if that has moved on without it."""

    def differing(self, one: str, other: str) -> list[str]:
        """The paths that differ between two commits."""

    def staged_beyond(self, path: str, commits: list[str]) -> set[str]:
        """The paths whose staged content none of the commits has."""
        return set()

    def move(self, checkout: Checkout, seen: Inspection, salvage: Salvage, commit: str) -> None:
        """Check out `commit` by force."""

    def carry(self, path: str, seen: Inspection, commit: str, paths: Collection[str]) -> str:
        """Go to `commit` if that can be done by changing only `paths`. Returns the commit that it is then at.

        That is "" if the checkout is in no state to keep its edits.
        """

    def attach(self, path: str, branch: str, old: str, new: str) -> bool:
        """Move the branch from `old` to `new`, unless that is "". Whether the checkout now stands on it."""

    def detach(self, path: str, head: str) -> bool:
        """Leave the branch, still at `head`, and change no file. False if branches are not exclusive here."""
        return False

    def checkout_of(self, name: str) -> str:
        """The checkout whose files would change if the branch moved, or ""."""

    def in_the_way(self, path: str, old: str, new: str, objects: str = "") -> str:
        """Why that checkout cannot go from `old` to `new` with all of its owner's work intact, or "".

        `objects` is the scratch directory that has `new`, if the repository does not.
        """
        return ""

    def advance(self, name: str, old: str, new: str) -> None:
        """Fast-forward the branch, and its checkout. Raises VcsError unless it is still at `old`."""

    def destination(self, base: str, remote: str) -> Destination:
        """Where the user's own push of the base would go. `remote` is the one that bases come from."""

    def push(self, path: str, to: Destination, commit: str, timeout: float) -> None:
        """From the checkout, which is at `commit`. Never by force."""

    def pushed(self) -> None:
        """Take note of a push, once the local base has followed."""
        return  # git has moved the remote-tracking ref

    def undo_commands(
        self, base: str, old: str, new: str, branch: str, head: str, task: str
    ) -> list[list[str]]:
        """The commands that bring back `branch` at `head`, and put `base` back at `old`.

        They come in that order, so that the work is on some branch wherever they stop. They fail
        if the base has left `new`, since what it has gained would be on no branch.
        `task` is the one whose branch the base is, or "".
        """

    def revert_commands(self, base: str, old: str, new: str, style: Style, task: str) -> list[list[str]]:
        """The commands that add commits to `base` which take back those from `old` to `new`."""
