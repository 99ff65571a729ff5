"""What the pool needs from a version control system. A call that cannot answer raises VcsError.

A method with a body gives the answer of a system that lacks the feature, or needs no help.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from treeward.errors import VcsError


class Damaged(VcsError):
    """The checkout is not provably the one that treeward registered, so it must not be touched."""


class NoRepository(Damaged):
    """There is no repository there, or no longer."""


class Unsuitable(VcsError):
    """This checkout cannot be taken to that commit, though a new one can. Nothing was touched."""


# The reason that git shows for a leased slot's lock, by which we tell that lock from the user's.
LEASE_LOCK = "leased from treeward; `treeward return` unlocks it"


class Base(NamedTuple):
    name: str
    commit: str


class Branch(NamedTuple):
    name: str
    tips: list[str]  # its distinct commits: the local one first, then the remote's


class Inspection(NamedTuple):
    """A checkout as it stands. Paths are relative to it, and an untracked directory ends in a slash."""

    head: str  # "" on a branch with no commit
    branch: str  # "" when detached
    changed: list[str]
    untracked: list[str]
    operation: str  # "merge", "rebase" and so on, or ""
    locks: list[str]  # absolute paths of the system's own lock files
    pristine: bool  # a reset to `head` would change nothing
    detail: Any = None  # the back end's own notes
    ignored: Sequence[str] = ()  # with the litter, ignored or not
    leftovers: Sequence[str] = ()  # the holder's settings and files in the checkout's own metadata


class Salvage(NamedTuple):
    """What a reset or a removal would destroy."""

    paths: list[str]  # to be moved into the rescue
    commits: list[str]  # tips of the commits that nothing else keeps
    staged: int  # changes that live in no file: staged ones
    deleted: int  # tracked files that are missing
    state: Any  # as JSON: what `Checkout.preserve` and `Checkout.restore` need


class Rebase(NamedTuple):
    branch: str
    commit: str  # where the branch was
    onto: str


class Registration(NamedTuple):
    worktree_id: str  # the repository's own name for the checkout
    path: str  # where the repository believes it is
    slot: str  # the slot directory that its marker names, or "" if it is not treeward's


class Checkout(Protocol):
    """One slot's working copy, proved to be ours."""

    path: str

    def inspect(self, *, exclusive: bool) -> Inspection:
        """Changes nothing that a user could see. May refresh caches only if `exclusive`."""

    def glance(self) -> Inspection:
        """For display only: the branch and the locks, which may need no look at the files."""

    def loose_paths(self, inspection: Inspection) -> list[str]:
        """The untracked files, as few paths as cover them all and no ignored file."""

    def unlisted_paths(self, inspection: Inspection) -> list[str]:
        """What `inspect` calls neither untracked nor ignored, such as a repository in a tracked folder."""

    def untracked_among(self, paths: Iterable[str]) -> list[str]: ...

    def ignored_among(self, paths: Sequence[str]) -> list[str]: ...

    def committed_among(self, paths: Sequence[str], commits: Sequence[str]) -> set[str]:
        """The files whose content is that of the same path in one of the commits."""

    def plan(self, inspection: Inspection, target: str | None, known: str) -> Salvage:
        """For a reset to `target`, or a removal if that is None. The commit `known` need not be saved."""

    def preserve(self, salvage: Salvage, rescue_id: str, directory: str) -> None:
        """Save the commits and index, in the repository and in `directory`. The pool moves the paths."""

    def keep_commits(self, inspection: Inspection, safe: list[str]) -> None:
        """Let the commits that were checked out here outlive it, unless one in `safe` contains them."""
        return  # jj's operation log, which all workspaces share, keeps them

    def reset(self, inspection: Inspection, salvage: Salvage, target: str) -> Inspection | None:
        """Make tracked files match `target`, on no branch, and remove the leftovers. Other files stay.

        If it changed few files, and has checked those, it returns the checkout as it now stands.
        """

    def revert(self, inspection: Inspection, paths: Collection[str]) -> None:
        """Give these changed files their committed content again."""

    def copy_leftovers(self, inspection: Inspection, directory: str) -> None: ...

    def save_unread(self, directory: str) -> None:
        """For a checkout that `inspect` fails on: copy all of its metadata, and keep the commits it names."""
        return  # jj's repository has all that a workspace's own metadata holds

    def restore_leftovers(self, directory: str) -> None: ...

    def remember_set_up(self, inspection: Inspection | None) -> None:
        """Record its settings and metadata as the slot's own, so that they are not leftovers."""

    def protect(self) -> None:
        """Until the next reset, stop the repository from pruning this checkout if it goes missing."""

    def upgrade(self) -> None:
        """Remove what release 0.1.0 added that could mislead the holder's own tools."""
        return

    def mend_after_power_cut(
        self, start: str, rebase: Rebase | None, clear: Callable[[list[str]], None]
    ) -> int:
        """Write again what had not reached the disk, and count it. `clear` removes stale lock files."""
        return 0  # jj's files are not checked

    def dependents(self) -> dict[str, str]:
        """The paths in it that the clone's hooks or settings name, each with what names it."""

    def populate(self, commit: str, *, alone: bool) -> None:
        """Write the files of a checkout that was just registered. If `alone`, it may use every core."""

    def copy_sparse_patterns(self) -> bool:
        """Before a reuse, take on the caller's sparse patterns. True if even a clean slot needs a reset."""

    def switch(self, branch: str) -> None:
        """Switch to `branch`, which is at the current commit or does not exist yet."""

    def run_post_checkout(
        self, commit: str, settings: dict[str, str], environment: dict[str, str]
    ) -> str | None:
        """Run the user's own post-checkout hook. Returns a warning or "", or None if it has none."""
        return None

    def seed_manifest(self) -> bytes:
        """The committed `.worktreeinclude`, or nothing."""

    def restore(self, state: Any, directory: str, paths: list[str], put: Callable[[list[str]], None]) -> None:
        """In a clean checkout of the saved head, put back `state`, calling `put` for the saved `paths`."""


class Repository(Protocol):
    flavor: str
    fetch_timeout: float  # for what a checkout fetches by itself, such as a submodule's commit
    store: str  # the resolved directory that all of this clone's checkouts share
    git_dir: str  # the git repository that holds the commits; under git, that is `store`
    root: str | None  # the checkout that config and seed files come from

    def remote(self, preferred: str) -> str:
        """The remote that bases come from, or "" if there is none."""

    def git_settings(self) -> Mapping[str, list[str]]:
        """The values, weakest first, of the few keys that are read once for each command."""

    def fetch(self, remote: str, timeout: float) -> None: ...

    def base(self, name: str, remote: str) -> Base:
        """The branch `name`, or the default branch if that is empty."""

    def is_pushed_or_merged(self, head: str, base: str, remote: str) -> bool:
        """Whether `head` is pushed to a remote or merged into `base`."""

    def is_merged(self, head: str, tips: list[str], begins: Sequence[str] = ()) -> bool:
        """Whether one of the base's `tips` has the work of `head`, or only what follows `begins` in it."""

    def commits_ahead(self, head: str, base: str) -> int: ...

    def find_branch(self, name: str, remote: str) -> str:
        """The commit of the local branch, else of the remote's, else "". Refuses a bad name."""

    def drop_branch(self, name: str, commit: str) -> None:
        """Delete the branch if it is still at `commit` and no checkout has it."""

    def branch_checkout(self, name: str) -> str:
        """The path of the checkout that has this branch, or ""."""

    def new_worktree_id(self, token: str) -> str: ...

    def register(self, path: str, worktree_id: str, slot: str, commit: str) -> None:
        """Make an empty checkout at `path`, marked as belonging to the slot directory `slot`. Quick."""

    def unregister(self, path: str, worktree_id: str) -> None:
        """Undo `register`, however far it got. The checkout's files are the caller's to remove."""

    def registrations(self, known: Iterable[str] = ()) -> list[Registration]:
        """Every linked checkout whose worktree id is not in `known`."""

    def lock_reason(self, worktree_id: str) -> str | None:
        """None unless the checkout has been locked against removal."""
        return None

    def relink(self, path: str, worktree_id: str, slot: str) -> None:
        """Point a checkout and its registration at each other, after the repository was moved."""

    def checkout(self, path: str, worktree_id: str) -> Checkout:
        """Raises Damaged unless the checkout and its registration name each other."""

    def remains(self, worktree_id: str, empty: str) -> Checkout | None:
        """What is left of a checkout whose directory is gone, seen through the directory `empty`."""

    def seed_paths(self, manifest: bytes) -> list[str]:
        """The ignored files of `root` that the manifest selects."""

    def recover(self, state: Any, directory: str) -> tuple[str, str]:
        """Make sure that the repository has a rescue's commits. Returns the saved head and branch."""

    def unpin(self, *rescue_ids: str) -> None: ...
