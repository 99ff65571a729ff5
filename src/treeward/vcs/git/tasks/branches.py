"""A task's branch, and the base that it lands on, under git."""

import os
import re
import signal
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress

from treeward import files, text
from treeward.errors import VcsError
from treeward.vcs import durable, layout, litter, markers, trees
from treeward.vcs.branches import (
    Branches,
    Destination,
    Load,
    Own,
    Plan,
    Published,
    Refused,
    Stopped,
    Style,
    Tips,
    Work,
)
from treeward.vcs.git import queries, resetting, submodules
from treeward.vcs.git.command import Git, joined
from treeward.vcs.git.remotes import FETCH, FROM_DISK, Remotes
from treeward.vcs.git.rescue import history
from treeward.vcs.git.state import monitor, status, stopped, twins
from treeward.vcs.git.state.porcelain import Report
from treeward.vcs.git.state.tree import OPERATIONS, Tree
from treeward.vcs.git.tasks import carrying, pushing, rewriting
from treeward.vcs.history.commits import Commits
from treeward.vcs.protocol import Checkout, Inspection, Repository, Salvage
from treeward.vcs.runner import abandon_all

# The reflog's words for a commit that was made, and not merely visited or pulled.
_MAKING = re.compile(
    r"(commit|cherry-pick|revert|am)\b(?! \(merge\))|.*\((pick|squash|fixup|reword|continue)\):"
)
_MERGING = re.compile(r"commit \(merge\):|.*: Merge made by ")
_SWITCH = ("switch", "--quiet", "--no-overwrite-ignore")
_LOGGED = ("-m", history.LANDING_MESSAGE)


class GitBranches(Branches):
    converts = True
    merge_settings: tuple[str, ...] = ()

    def __init__(self, repository: Repository) -> None:
        self.git_dir = repository.store
        self.said: list[str] = []
        self.environment_in: Callable[[str], Mapping[str, str]] = lambda path: os.environ
        self._repository = repository
        self._git = Git(repository.root or repository.store, repository.store)

    def tips(self, name: str, remote: str) -> Tips:
        found = queries.tips(self._git, queries.branch_refs(name, remote))
        return Tips(found.get(f"refs/heads/{name}", ""), found.get(f"refs/remotes/{remote}/{name}", ""))

    def clashing(self, name: str) -> list[str]:
        family = f"refs/heads/{name.partition('/')[0]}"
        others = self._git.lines("for-each-ref", "--format=%(refname:lstrip=2)", family)
        return [each for each in others if each.startswith(f"{name}/") or name.startswith(f"{each}/")]

    def remote_name(self, name: str, remote: str) -> str:
        return f"{remote}/{name}"

    def head_of(self, path: str) -> str:
        return _tree(path).git.resolve("HEAD")

    def work_in(self, path: str, *, monitored: bool = False) -> Work:
        tree = _tree(path)
        return _work(tree, status.of_files(tree, settings=monitor.settings(tree) if monitored else ()))

    def work_from(self, path: str, seen: Inspection) -> Work:
        if seen.detail.submodules or any(each.endswith("/") for each in seen.untracked):
            return self.work_in(path)
        return Work(seen.head, seen.branch, list(dict.fromkeys([*seen.changed, *seen.untracked])))

    def stopped_in(self, path: str) -> Stopped:
        return stopped.at(path)

    def copy_submodule(self, source: str, checkout: str, path: str) -> list[str]:
        outer = next(
            (each for each in reversed(list(trees.parents(path))) if trees.exists(checkout, f"{each}/.git")),
            "",
        )
        tree, name = _tree(f"{checkout}/{outer}".rstrip("/")), path.removeprefix(f"{outer}/")
        inner = status.submodule(tree, name) or submodules.clone(tree, name, Remotes(self._git, self.git_dir))
        if inner is None:
            raise VcsError(
                f"cannot check out the submodule {text.printable(path)}, to copy your changes in it"
            )
        work = self.work_in(f"{source}/{path}")
        inner.git.run(*FETCH, "--no-tags", "--update-shallow", f"{source}/{path}", "HEAD", settings=FROM_DISK)
        inner.git.run("checkout", "--quiet", "--no-overwrite-ignore", "--detach", work.head, "--")
        return work.paths

    def committed_here(self, path: str, head: str) -> bool:
        made = {commit for commit, message in self._logs(path, "") if _MAKING.match(message)}
        return bool(made) and len(history.unreached(self._git, list(made), (head,))) < len(made)

    def made(self, path: str, branch: str) -> set[str]:
        logged = self._logs(path, branch)
        return {commit for commit, message in logged if _MAKING.match(message) or _MERGING.match(message)}

    def created_at(self, branch: str) -> str:
        oldest = self._logs("", branch)[-1:]
        return next((commit for commit, message in oldest if message.startswith("branch: Created")), "")

    def had(self, path: str, branch: str, own: Own) -> list[str]:
        # A commit that was only checked out, to look at, is not one that the task has had.
        passing = ("checkout: ", history.SYNC_MESSAGE)  # and a sync may have been taken back
        logged = [*self._logs("", branch), *history.settled(self._logs(path, ""))]
        return [commit for commit, message in logged if not message.startswith(passing)]

    def _logs(self, path: str, branch: str) -> list[history.LogEntry]:
        ref = f"refs/heads/{branch}"
        of_branch = history.log(self._git, ref) if branch and self._git.resolve(ref) else []
        return [*of_branch, *(history.log(_tree(path).git, "HEAD") if path else [])]

    def new_name(self, name: str, seconds: float) -> str:
        said = f"Branch: renamed refs/heads/{name} to refs/heads/"
        search = ("--walk-reflogs", "--fixed-strings", f"--grep-reflog={said}", "--branches")
        shown = ("--no-show-signature", "--date=unix", "--format=%gD")
        for line in self._git.lines("log", *search, *shown, "--"):
            branch, _, moment = line.removesuffix("}").rpartition("@{")
            if int(moment) >= int(time.time() - seconds):
                return branch.removeprefix("refs/heads/")
        return ""

    def published(self, branch: str, remote: str) -> list[Published]:
        links = "--format=%(upstream)%00%(upstream:remotename)%00%(upstream:remoteref)%00%(push:remotename)"
        row = self._git.line("for-each-ref", links, f"refs/heads/{branch}").partition("\n")[0]
        upstream, followed, followed_ref, fork = row.split("\0") if row else [""] * 4
        refs = {
            f"refs/remotes/{each}/{branch}": (each, f"refs/heads/{branch}") for each in (remote, fork) if each
        }
        if upstream.startswith("refs/remotes/"):
            refs[upstream] = followed, followed_ref
        return [
            Published(
                ref.removeprefix("refs/remotes/"),
                commit,
                ref == upstream and ref.endswith(f"/{branch}"),
                Destination(*refs[ref]),
            )
            for ref, commit in queries.tips(self._git, sorted(refs)).items()
        ]

    def remotes_of(self, branches: list[str]) -> list[str]:
        refs, links = (
            [f"refs/heads/{each}" for each in branches if each],
            "%(upstream:remotename) %(push:remotename)",
        )
        named = self._git.line("for-each-ref", f"--format={links}", *refs).split() if refs else []
        return sorted(set(named).intersection(Remotes(self._git, self.git_dir).names())) if named else []

    def resolve(self, revision: str, place: str) -> str:
        return Git(place).resolve(f"{revision}^{{commit}}")

    def track(self, name: str, remote: str) -> None:
        if not self._git.line("config", f"branch.{name}.merge", ok=(0, 1)):
            self._git.run("config", "--local", f"branch.{name}.remote", remote)
            self._git.run("config", "--local", f"branch.{name}.merge", f"refs/heads/{name}")

    def has_left(self, tip: str, head: str) -> bool:
        return tip not in ("", head)

    def rename(self, old: str, new: str, path: str) -> None:
        self._git.run("branch", "--move", "--", old, new)

    def delete(self, name: str, commit: str) -> None:
        self._repository.drop_branch(name, commit)
        tracked = self._git.run("config", "--local", "--get", f"branch.{name}.merge", ok=(0, 1))
        if tracked and not self._git.resolve(f"refs/heads/{name}"):  # a later namesake would inherit that
            self._git.run("config", "--local", "--remove-section", f"branch.{name}")

    def unmerged(self, seen: Inspection) -> list[str]:
        return [change.path for change in seen.detail.changes if change.staged == "U"]

    def commit_all(self, path: str, seen: Inspection, message: str) -> Callable[[], None]:
        git, index = _tree(path).git, f"{markers.git_dir_of(path)}/index"
        head, staged, times = git.resolve("HEAD"), files.read_bytes(index) or b"", os.stat(index)

        def undo(made: str) -> None:
            if git.resolve("HEAD") != made:
                return
            git.run("update-ref", "-m", "treeward: undo a commit", "HEAD", head, made)
            files.replace_file(index, staged)
            # By the index's time git knows which of its entries it must not trust.
            os.utime(index, ns=(times.st_atime_ns, times.st_mtime_ns))

        durable.settle(self.git_dir)
        try:
            adding = git.start("add", "--all", *_to_add(_tree(path), seen), ok=range(256))
            adding.output()
            if adding.status:
                raise Refused(f"git add failed: {adding.errors}")
            commit = ("commit", "--quiet", "--message", message)
            self.said += rewriting.as_the_user(
                Git(path, environment=self.environment_in(path)),
                *commit,
                variables={"GIT_REFLOG_ACTION": "commit"},
            )
        except BaseException:
            abandon_all()
            undo(head)
            raise
        rewriting.sync(_tree(path))
        made = git.resolve("HEAD")
        return lambda: undo(made)

    def after_commit(self, path: str, seen: Inspection) -> Inspection | None:
        git = Git(path)
        if _has_hooks(git) or seen.detail.submodules or seen.detail.flagged:
            return None
        return seen._replace(head=git.resolve("HEAD"), changed=[], untracked=[])

    def rewrite(
        self, path: str, seen: Inspection, branch: str, plan: Plan, message: str, *, push: bool
    ) -> str:
        tree = _tree(path)
        with rewriting.overlooking(tree, seen.detail.misreported):
            result = rewriting.Rewrite(tree, plan, branch, self.said, self.environment_in(path)).run(message)
        if tree.has_submodules():
            _follow_pins(path)
        return result

    def load(self, path: str, seen: Inspection, written: set[str]) -> Load | None:
        return carrying.load(seen, written, Commits(self, path))

    def unload(self, path: str, load: Load, head: str, saved: str, put_back: Callable[[], bool]) -> bool:
        return carrying.unload(_tree(path), load, head, saved, put_back)

    def rewrites_unattended(self, path: str) -> bool:
        with suppress(VcsError):
            signs = Git(path).line("config", "--type=bool", "--default=false", "commit.gpgSign") == "true"
            return not (signs or _has_hooks(Git(path)))
        return False

    def was_rewriting(self, path: str, *, for_sync: bool = False) -> bool:
        return rewriting.has_moved_it(_tree(path), for_sync=for_sync)

    def quit_rewriting(self, path: str) -> None:
        rewriting.quit(_tree(path))

    def rebase_command(self, onto: str, begin: str) -> list[str]:
        return ["git", "rebase", "--onto", onto, begin]

    def merge_command(self, name: str) -> list[str]:
        return ["git", "merge", "--no-edit", name]

    def pull_command(self, name: str, remote: str) -> list[str]:
        return ["git", "pull", "--rebase", remote, name]

    def withdraw_command(self, name: str, remote: str, last: str) -> list[str]:
        checkout, onto = self.checkout_of(name), self.remote_name(name, remote)
        git = ["git", "-C", checkout or self._repository.root or self.git_dir]
        if last:
            return [*git, "rebase", "--autostash", "--onto", onto, last, name]
        return [*git, "reset", "--keep", onto] if checkout else [*git, "branch", "--force", name, onto]

    def catch_up_command(self, seen: Inspection, branch: str) -> list[str]:
        return ["git", "rebase", branch]

    def differing(self, one: str, other: str) -> list[str]:
        return queries.differing(self._git, one, other)

    def staged_beyond(self, path: str, commits: list[str]) -> set[str]:
        git = _tree(path).git
        return set.intersection(*(set(queries.staged_differences(git, commit)) for commit in commits))

    def move(self, checkout: Checkout, seen: Inspection, salvage: Salvage, commit: str) -> None:
        tree = _tree(checkout.path)
        if seen.head != commit:
            tree.git.run("update-ref", "--no-deref", *_LOGGED, "HEAD", commit)
        if seen.head != commit or seen.changed:
            remotes = Remotes(self._git, self.git_dir)
            if resetting.check_out_differences(seen, commit, remotes) is None:
                resetting.check_out(tree, commit, remotes)
            if seen.detail.submodules:
                _follow_pins(checkout.path)

    def carry(self, path: str, seen: Inspection, commit: str, paths: Collection[str]) -> str:
        # `git checkout` would refuse to start from a checkout that was cut short.
        tree = _tree(path)
        if seen.head != commit:
            tree.git.run("update-ref", "--no-deref", *_LOGGED, "HEAD", commit)
        if not paths:
            return commit
        rows = {
            name: f"{entry}\t{name}" for name, entry in carrying.entries_of(tree.git, commit, paths).items()
        }
        gone = [name for name in paths if name not in rows]
        orders = [*(f"0 {'0' * len(commit)}\t{name}" for name in gone), *rows.values()]
        tree.git.run("update-index", "-z", "--index-info", stdin=joined(orders))
        present = (name for name in gone if trees.exists(path, name))
        trees.remove_files(path, [name for name in present if not trees.is_directory(path, name)])
        tree.git.run("checkout-index", "--force", "--index", "-z", "--stdin", stdin=joined(rows))
        if queries.is_sparse(tree.git):
            tree.git.run("sparse-checkout", "reapply")
        if any(name in paths for name in seen.detail.submodules):
            _follow_pins(path)
        return commit

    def attach(self, path: str, branch: str, old: str, new: str) -> bool:
        git, ref = _tree(path).git, f"refs/heads/{branch}"
        if new not in ("", old):
            git.run("update-ref", *_LOGGED, ref, new, old)
        if new:
            git.run("symbolic-ref", *_LOGGED, "HEAD", ref)
        return bool(new)

    def detach(self, path: str, head: str) -> bool:
        _tree(path).git.run("update-ref", "--no-deref", *_LOGGED, "HEAD", head, head)
        return True

    def checkout_of(self, name: str) -> str:
        return self._repository.branch_checkout(name)

    def in_the_way(self, path: str, old: str, new: str, objects: str = "") -> str:
        if not os.path.isdir(path):
            return "its directory is missing"
        tree = _tree(path)
        if operation := next((OPERATIONS[name] for name in tree.residue() if name in OPERATIONS), ""):
            return f"a {operation} is under way"
        if locks := status.glance(tree).locks:
            return f"git is at work, or has left {text.short_path(locks[0])}"
        git = self._git.writing_to(objects) if objects else self._git
        letters = queries.name_status(git, "diff-tree", "-r", old, new)
        flags = tree.git.start(*status.INDEX_FLAGS)
        edited = letters.keys() & _work(tree, status.of_files(tree, letters)).paths
        edited |= status.hidden_edits(tree, flags.output(), letters)
        # git would overwrite an ignored file without a word.
        arriving = (name for name, letter in letters.items() if letter == "A")
        blocking = (name for name in trees.in_the_way(path, arriving) if letters.get(name) != "D")
        found = sorted(edited.union(blocking))
        return f"uncommitted files would be overwritten: {text.some(found, 10)}" if found else ""

    def advance(self, name: str, old: str, new: str) -> None:
        if not (path := self.checkout_of(name)):
            self._git.run("update-ref", *_LOGGED, f"refs/heads/{name}", new, old, hooks=True)
            return
        tree = _tree(path)
        if tree.git.resolve("HEAD") != old:
            raise VcsError(f"{text.printable(name)} has just moved")
        merge = ("merge", "--quiet", "--ff-only", "--no-overwrite-ignore", "--no-autostash", new)
        settings, changing = [f"branch.{name}.mergeOptions="], self.differing(old, new)
        git = Git(path, environment=self.environment_in(path))
        durable.settle(self.git_dir)
        with _uninterrupted():
            self.said += rewriting.as_the_user(git, *merge, settings=settings, may_prompt=False)
            # After a power cut, these would look like files that their owner had emptied.
            written = (each for file in changing for each in durable.unwritten(f"{path}/{file}"))
            durable.sync_all([*written, *durable.directories_to(path, changing)])
            rewriting.sync(tree)

    def destination(self, base: str, remote: str) -> Destination:
        return pushing.destination(self._git, base, remote)

    def push(self, path: str, to: Destination, commit: str, timeout: float) -> None:
        anchors = pushing.anchored(self._git, to.remote, self._repository.root or self.git_dir)
        git = Git(path, settings=anchors, environment=self.environment_in(path))
        self.said += pushing.push(git, to, commit, timeout, Remotes(self._git, self.git_dir).limits(timeout))

    def undo_commands(
        self, base: str, old: str, new: str, branch: str, head: str, task: str
    ) -> list[list[str]]:
        git = ["git", "-C", self._repository.root or self.git_dir]
        check, make = [*git, "update-ref", f"refs/heads/{base}", new, new], [*git, "branch"]
        # `reset --keep` would overwrite ignored files, and drop what is staged.
        back = self._on_base(base, task, *_SWITCH, "-C", base, old) or [[*make, "--force", base, old]]
        if branch.endswith(head[:7]) or self._git.resolve(f"refs/heads/{branch}"):
            return [check, [*make, "--force", branch, head], *back]
        # The name may be a later task's by then. Taking it last also lets an undo that has failed run again.
        spare = f"{branch}-{head[:7]}"
        return [check, [*make, "--force", spare, head], *back, [*make, "--move", spare, branch]]

    def revert_commands(self, base: str, old: str, new: str, style: Style, task: str) -> list[list[str]]:
        span = [f"{old}..{new}"]
        changing = self._git.lines("rev-list", "--abbrev-commit", *span, "--", ":/")
        if style == Style.MERGE:
            span = ["-m", "1", new]
        elif len(changing) < self._repository.commits_ahead(new, old):  # git would stop at an empty one
            span = changing
        revert = ["revert", "--no-edit", *span]
        name = f"revert-{new[:7]}"
        in_a_task = [
            ["treeward", "run", name, "--base", base, "--", "git", *revert],
            ["treeward", "land", name],
        ]
        return self._on_base(base, task, *revert) or in_a_task

    def _on_base(self, base: str, task: str, *arguments: str) -> list[list[str]]:
        """By the time that these are run, the checkout may be on another branch, or be another task's."""
        if not (path := self.checkout_of(base)):
            return []
        git = ["treeward", "exec", task, "--", "git"] if task else ["git", "-C", path]
        return [[*git, *_SWITCH, base], [*git, *arguments]]


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ctrl-C waits, since it would leave the user's checkout between two commits."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _has_hooks(git: Git) -> bool:
    folder = git.line("rev-parse", "--path-format=absolute", "--git-path", "hooks", hooks=True)
    has_files = any(not name.endswith(".sample") for name in files.names_in(folder))
    return has_files or git.succeeds("config", "--get-regexp", r"^hook\.", hooks=True)


def _to_add(tree: Tree, seen: Inspection) -> list[str]:
    """The arguments by which `git add` takes all of the work. Naming a few files spares it a walk."""
    names = [*(each.path for each in seen.detail.changes if each.unstaged != "."), *seen.untracked]
    are_files = all(
        trees.occupant(tree.path, each) in (None, each) and not os.path.isdir(f"{tree.path}/{each}")
        for each in names
    )
    if 0 < len(names) <= status.FEW_PATHS and are_files and tree.heeds_case:
        # None is an ignored file, but a tracked one may lie in an ignored folder.
        return ["--force", "--", *(f":(literal){each}" for each in names)]
    left_out = [f":(exclude,glob)**/{name}" for name in litter.NAMES]
    return ["--", ".", *left_out, *(f":(exclude,literal){name}" for name in _unchanged_twins(tree))]


def _unchanged_twins(tree: Tree) -> set[str]:
    """`git add` of either twin could give one the other's content."""
    changes = [] if tree.heeds_case else status.of_files(tree).changes
    shadowed = {each.path for each in changes} - {each.path for each in status.without_twins(tree, changes)}
    return shadowed.union(*twins.among(tree.git, tree.path, shadowed).values())


def _work(tree: Tree, report: Report) -> Work:
    head, branch, changes, untracked, _ = report
    changes = status.without_twins(tree, changes)
    new = (each.rstrip("/") for each in untracked if not litter.is_litter(each))
    return Work(head, branch, list(dict.fromkeys([*(change.path for change in changes), *new])))


def _follow_pins(path: str) -> None:
    with suppress(VcsError):  # the caller looks at the result, and names what is wrong
        Git(path).run("submodule", "update", "--quiet", "--checkout", "--recursive", foreign=True)


def _tree(path: str) -> Tree:
    return Tree(path, markers.git_dir_of(path) or layout.store_of(path))
