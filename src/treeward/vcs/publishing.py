"""What a pull request needs from a version control system."""

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from treeward.vcs.branches import Destination
from treeward.vcs.git import remotes
from treeward.vcs.protocol import Repository


class Message(NamedTuple):
    """With its author and date, which a rebase keeps."""

    author: str  # an email address
    date: str
    subject: str
    body: str


class Push(NamedTuple):
    path: str  # the checkout to push from
    branch: str
    to: Destination
    commit: str
    expected: str  # the push fails unless the remote's branch is still here, or for "" still absent


class Publisher(Protocol):
    def remotes(self) -> list[str]: ...

    def urls(self, remote: str, *, push: bool = False) -> list[str]:
        """As the user wrote it, and then as git rewrites it."""

    def chosen_for_gh(self) -> tuple[str, str]:
        """The remote that `gh repo set-default` has marked, and the mark. Both are "" if there is none."""

    def add_fork(self, owner: str, url: str) -> str:
        """Add a remote that is fetched only when it is named, and that brings no tags. Returns its name."""

    def branch_in(self, path: str) -> str:
        """The branch that the checkout stands on, or ""."""

    def destination(self, branch: str, usual_remote: str) -> Destination:
        """Where the user's own push of the branch would go."""

    def followed(self, branch: str) -> list[str]:
        """The remotes whose branch of the same name it tracks."""

    def follow(self, branch: str, to: Destination, *, push: bool = False) -> None:
        """Have the branch track that one, unless it tracks another. `push` insists, for pushes too."""

    def tip_now(self, to: Destination, timeout: float) -> str:
        """Asks the remote. It is "" if the branch is not there."""

    def messages(self, commits: Iterable[str]) -> dict[str, Message]: ...

    def user(self, path: str) -> str:
        """The email address that commits get in that checkout."""

    def push(self, push: Push, timeout: float, environment: Mapping[str, str]) -> str:
        """Returns what the hooks and the remote have said."""


def of(repository: Repository) -> Publisher:
    if repository.flavor == "jj":
        from treeward.vcs.jj.publishing import JjPublisher

        return JjPublisher(repository.store)
    from treeward.vcs.git.tasks.publishing import GitPublisher

    return GitPublisher(repository.root or repository.store, repository.store)


def unattended() -> AbstractContextManager[None]:
    """In the block, this thread's calls to a remote ask nothing on the terminal, and have a time limit."""
    return remotes.unattended()
