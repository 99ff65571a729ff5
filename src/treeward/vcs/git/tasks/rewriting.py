"""Rebasing, squashing or merging a task: git's own commands, in its worktree, with the user's hooks."""

import os
import shlex
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from treeward.errors import VcsError
from treeward.process import residents
from treeward.vcs import durable, layout
from treeward.vcs.branches import Conflict, Plan, Refused, Style
from treeward.vcs.git import merging, resetting
from treeward.vcs.git.command import Git, joined
from treeward.vcs.git.rescue import history
from treeward.vcs.git.state.tree import SPARSE_PENDING, Tree
from treeward.vcs.runner import abandon_all, has_terminal

# These settings would reach other branches, the stash, or commits that are not the task's own.
_REBASE = ("rebase", "--quiet", "--no-update-refs", "--no-autostash", "--no-autosquash", "--no-fork-point")
# A commit is dropped if it changes nothing, and never because its patch looks like another.
_BY_CONTENT = ("--merge", "--reapply-cherry-picks", "--empty=drop", "--no-rerere-autoupdate")
_REBASE_SETTINGS = ("rebase.rebaseMerges=false", "rebase.missingCommitsCheck=ignore")
_MERGE = ("merge", "--quiet", "--no-autostash", "--no-rerere-autoupdate")
_MANY = 20  # syncing each of more commits than this would take longer than making it


class Rewrite:
    """If this fails, `has_moved_it` and `quit` are there to take the worktree back."""

    def __init__(
        self, tree: Tree, plan: Plan, branch: str, said: list[str], environment: Mapping[str, str]
    ) -> None:
        self._tree, self._plan, self._said = tree, plan, said
        self._logged = {"GIT_REFLOG_ACTION": _action(for_sync=plan.for_sync)}
        # The index holds no work now, so it is enough to sync it at the end.
        settings = ["core.fsync=committed,reference", "core.logAllRefUpdates=true"]
        self._git = Git(
            _place_in(tree) if plan.for_sync else tree.path,
            settings=[*settings, f"branch.{branch}.mergeOptions="],
            environment=environment,
        )

    def run(self, message: str) -> str:
        plan = self._plan
        try:
            if plan.style == Style.SQUASH:
                self._squash(message)
            elif plan.picks is not None:
                self._rebase(plan.picks)
            if plan.style == Style.MERGE:
                self._merge(message)
        except BaseException as error:
            abandon_all()
            unmerged = self._tree.git.fields("ls-files", "--unmerged", "-z")
            with suppress(VcsError):  # unlike --abort, this keeps an edit that somebody has made meanwhile
                self._git.run("reset", "--quiet", "--merge", variables=self._logged)
            if unmerged and isinstance(error, Refused):
                raise Conflict(list(dict.fromkeys(row.partition("\t")[2] for row in unmerged))) from None
            raise
        finally:
            sync(self._tree)
        return self._tree.git.resolve("HEAD")

    def _rebase(self, picks: list[str]) -> None:
        own, settings = self._plan.own, list(_REBASE_SETTINGS)
        if len(picks) > _MANY and not os.path.isdir(f"{self._tree.git_dir}/reftable"):
            settings.append("core.fsync=none")  # `soundness.after_rebase` makes up for that
        are_others = self._plan.for_sync and self._tree.git.resolve("HEAD") != own.head
        rebase = (*_REBASE, *_BY_CONTENT, "--onto", self._plan.onto, "HEAD" if are_others else own.begins[0])
        if len(picks) == len(own.commits) and not are_others:
            self._run(*rebase, settings=settings)
            return
        with tempfile.NamedTemporaryFile("w") as steps:
            steps.write("".join(f"pick {commit}\n" for commit in picks) or "noop\n")
            steps.flush()
            editor = f"cp {shlex.quote(steps.name)}"
            self._run(*rebase, "--interactive", settings=settings, GIT_SEQUENCE_EDITOR=editor)

    def _squash(self, message: str) -> None:
        own, onto, git = self._plan.own, self._plan.onto, self._tree.git
        work = own.head
        if own.left_out:  # git merges whole branches, so it is given one that has only the task's work
            merge = merging.apply(git, own.begins, own.head, onto)
            if merge.conflicts:
                raise Conflict(merge.conflicts)
            work = git.commit_tree(merge.tree, "The task's own commits", onto)
        self._run("reset", "--quiet", "--keep", onto)
        as_the_user(self._git, *_MERGE, "--squash", "--ff", work)  # what it prints reads like a failure
        if git.succeeds("diff-index", "--cached", "--quiet", "--ignore-submodules=none", "HEAD", "--"):
            return
        commits = [commit for commit, parents in own.commits.items() if len(parents) < 2] or [own.head]
        encoding = git.line("config", "--default=UTF-8", "i18n.commitEncoding")
        show = ("log", "--no-walk=unsorted", "--no-show-signature", f"--encoding={encoding}")
        name, email, date = git.line(*show, "--format=%an%x00%ae%x00%aI", commits[0], "--").split("\0")
        with tempfile.NamedTemporaryFile() as words:
            words.write(os.fsencode(message) or git.run(*show, "--format=%B", *commits, "--"))
            words.flush()
            author = {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": email, "GIT_AUTHOR_DATE": date}
            self._run("commit", "--quiet", f"--file={words.name}", settings=(), **author)

    def _merge(self, message: str) -> None:
        work = self._plan.own.head if self._plan.picks is None else self._tree.git.resolve("HEAD")
        self._run("reset", "--quiet", "--keep", self._plan.onto)
        self._run(*_MERGE, "--no-ff", "--no-edit", f"--message={message}", work)

    def _run(self, *arguments: str, settings: Iterable[str] = (), **variables: str) -> None:
        self._said += as_the_user(
            self._git, *arguments, settings=settings, variables=self._logged | variables
        )


def _place_in(tree: Tree) -> str:
    """git keeps the folder that it is run in, where the user's shell would else be left in a deleted one."""
    with suppress(OSError):
        if layout.root_of(here := os.getcwd()) == tree.path:
            return here
    return tree.path


@contextmanager
def overlooking(tree: Tree, paths: Sequence[str]) -> Iterator[None]:
    """git will not rebase while it takes a file for modified, and no checkout makes these look unchanged."""
    if paths:
        tree.git.run("update-index", "--assume-unchanged", "-z", "--stdin", stdin=joined(paths))
    try:
        yield
    finally:
        if paths and (left := set(paths).intersection(tree.git.fields("ls-files", "-z"))):
            with suppress(VcsError):  # a git that was killed has left its lock
                tree.git.run("update-index", "--no-assume-unchanged", "-z", "--stdin", stdin=joined(left))


def as_the_user(
    git: Git,
    *arguments: str,
    settings: Iterable[str] = (),
    variables: dict[str, str] | None = None,
    may_prompt: bool = True,
) -> list[str]:
    """Run git with the user's hooks. Gives what they printed, or raises Refused with it.

    Only if it `may_prompt` does it share our terminal, and with that our Ctrl-C.
    """
    # git must outlive us, and a repair must find it. A pipe to us would kill it, and a foreign call has none.
    logged = {"GIT_REFLOG_ACTION": history.LANDING_MESSAGE, **(variables or {})}
    settings = [*settings, residents.worker_setting()]
    call = git.start(
        *arguments,
        settings=settings,
        variables=logged,
        hooks=True,
        foreign=True,
        terminal=may_prompt and has_terminal(),
        ok=range(-64, 256),
    )
    call.output()
    if call.status:
        raise Refused(f"git {arguments[0]} failed: {call.errors or f'exit status {call.status}'}")
    return [call.errors] if call.errors else []


def sync(tree: Tree) -> None:
    """git syncs a lock file, and not the rename that makes it the index or the branch."""
    durable.settle(tree.git_dir)
    own = (f"{tree.git_dir}/{name}" for name in ("HEAD", "index"))
    durable.sync_all([*own, tree.git_dir, *durable.unwritten(f"{tree.git_dir}/reftable")])


def _action(*, for_sync: bool) -> str:
    return history.SYNC_MESSAGE if for_sync else history.LANDING_MESSAGE


def has_moved_it(tree: Tree, *, for_sync: bool) -> bool:
    """Whether HEAD is where a landing or a sync put it, and not where somebody took it afterwards."""
    last = history.log(tree.git, "HEAD")[:1]
    return any(message.startswith(_action(for_sync=for_sync)) for _, message in last)


def quit(tree: Tree) -> None:
    resetting.end_operations(tree, [name for name in tree.residue() if name != SPARSE_PENDING])
