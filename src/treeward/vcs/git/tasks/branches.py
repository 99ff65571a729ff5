"""A task's branch, and the base that it lands on, under git."""

import os
import re
from collections.abc import Callable
from contextlib import suppress

from treeward import files, text
from treeward.errors import VcsError
from treeward.vcs import layout, litter, markers, trees
from treeward.vcs.branches import Tips, Work
from treeward.vcs.git import resetting, status
from treeward.vcs.git.command import Git
from treeward.vcs.git.remotes import Remotes
from treeward.vcs.git.rescue import history
from treeward.vcs.git.status import Tree
from treeward.vcs.protocol import Checkout, Inspection, Repository, Salvage
from treeward.vcs.runner import has_terminal

# The reflog's words for a commit that was made, and not merely visited or pulled.
_MAKING = re.compile(
    r"(commit|cherry-pick|revert|am)\b(?! \(merge\))|.*\((pick|squash|fixup|reword|continue)\):"
)


class GitBranches:
    converts = True

    def __init__(self, repository: Repository) -> None:
        self.git_dir = repository.store
        self._repository = repository
        self._git = Git(repository.root or repository.store, repository.store)

    def tips(self, name: str, remote: str) -> Tips:
        refs = (f"refs/heads/{name}", f"refs/remotes/{remote}/{name}" if remote else "refs/heads/HEAD")
        lines = self._git.lines("for-each-ref", "--format=%(refname) %(objectname)", *refs)
        found = dict(line.split(" ") for line in lines)
        return Tips(*(found.get(ref, "") for ref in refs))

    def remote_name(self, name: str, remote: str) -> str:
        return f"{remote}/{name}"

    def head_of(self, path: str) -> str:
        return _tree(path).git.resolve("HEAD")

    def work_in(self, path: str) -> Work:
        flags = (
            "--porcelain=v2",
            "-z",
            "--no-renames",
            "--branch",
            "--no-ahead-behind",
            "--untracked-files=all",
        )
        report = _tree(path).git.run("--no-optional-locks", "status", *flags, "--ignore-submodules=none")
        head, branch, changes, untracked, _ = status.parse(report)
        new = (each.rstrip("/") for each in untracked if not litter.is_litter(each))
        return Work(head, branch, list(dict.fromkeys([*(change.path for change in changes), *new])))

    def committed_here(self, path: str, head: str) -> bool:
        git = _tree(path).git
        made = {commit for commit, message in history.log(git, "HEAD") if _MAKING.match(message)}
        return bool(made) and len(history.unreached(git, list(made), (head,))) < len(made)

    def resolve(self, revision: str, place: str) -> str:
        return Git(place).resolve(f"{revision}^{{commit}}")

    def introduce(self, commit: str) -> None:
        """git can use any commit that it has."""

    def abandon(self, commit: str, base: str) -> None:
        """git shows only what a ref names."""

    def track(self, name: str, remote: str) -> None:
        if not self._git.line("config", f"branch.{name}.merge", ok=(0, 1)):
            self._git.run("config", "--local", f"branch.{name}.remote", remote)
            self._git.run("config", "--local", f"branch.{name}.merge", f"refs/heads/{name}")

    def catch_up(self, name: str, head: str) -> None:
        """A branch follows its checkout's commits."""

    def rename(self, old: str, new: str, path: str) -> None:
        self._git.run("branch", "--move", "--", old, new)

    def delete(self, name: str, commit: str) -> None:
        self._repository.drop_branch(name, commit)
        tracked = self._git.run("config", "--local", "--get", f"branch.{name}.merge", ok=(0, 1))
        if tracked and not self._git.resolve(f"refs/heads/{name}"):  # a later namesake would inherit that
            self._git.run("config", "--local", "--remove-section", f"branch.{name}")

    def commit_all(self, path: str, message: str) -> Callable[[], None]:
        git, index = Git(path), f"{markers.git_dir_of(path)}/index"
        head, staged, times = git.resolve("HEAD"), files.read_bytes(index) or b"", os.stat(index)

        def undo() -> None:
            git.run("update-ref", "-m", "treeward: undo a commit", "HEAD", head)
            files.replace_file(index, staged)
            # By the index's time git knows which of its entries it must not trust.
            os.utime(index, ns=(times.st_atime_ns, times.st_mtime_ns))

        try:
            git.run("add", "--all", "--", ".", *(f":(exclude,glob)**/{name}" for name in litter.NAMES))
            git.run(
                "commit", "--quiet", "--message", message, hooks=True, foreign=True, terminal=has_terminal()
            )
        except VcsError:
            undo()
            raise
        return undo

    def move(self, checkout: Checkout, seen: Inspection, salvage: Salvage, commit: str, branch: str) -> None:
        tree, logged = _tree(checkout.path), ("-m", "treeward: land")
        if not branch or seen.branch != branch or seen.head != commit:
            tree.git.run("update-ref", "--no-deref", *logged, "HEAD", commit)
        if seen.head != commit or seen.changed:
            resetting.check_out(tree, commit, Remotes(self._git, self.git_dir))
            if seen.detail.submodules:
                with suppress(VcsError):  # the caller looks at the result, and names what is wrong
                    Git(tree.path).run(
                        "submodule", "update", "--quiet", "--checkout", "--recursive", foreign=True
                    )
        if branch:
            tree.git.run("update-ref", *logged, f"refs/heads/{branch}", commit)
            tree.git.run("symbolic-ref", *logged, "HEAD", f"refs/heads/{branch}")

    def checkout_of(self, name: str) -> str:
        return self._repository.branch_checkout(name)

    def in_the_way(self, path: str, old: str, new: str) -> str:
        if not os.path.isdir(path):
            return "its directory is missing"
        tree = _tree(path)
        if operation := next(
            (status.OPERATIONS[name] for name in tree.residue() if name in status.OPERATIONS), ""
        ):
            return f"a {operation} is under way"
        fields = self._git.fields("diff-tree", "-r", "-z", "--name-status", "--no-renames", old, new)
        letters = dict(zip(fields[1::2], fields[::2], strict=True))
        edited = letters.keys() & self.work_in(path).paths
        # git would overwrite an ignored file without a word.
        arriving = (name for name, letter in letters.items() if letter == "A")
        blocking = (name for name in trees.in_the_way(path, arriving) if letters.get(name) != "D")
        found = sorted(edited.union(blocking))
        return f"uncommitted files would be overwritten: {text.some(found, 10)}" if found else ""

    def advance(self, name: str, old: str, new: str) -> None:
        if not (path := self.checkout_of(name)):
            self._git.run("update-ref", "-m", "treeward: land", f"refs/heads/{name}", new, old)
            return
        git = Git(path, _tree(path).git_dir, work_tree=True)
        if git.resolve("HEAD") != old:
            raise VcsError(f"{text.printable(name)} has just moved")
        merge = (
            "merge",
            "--quiet",
            "--ff-only",
            "--no-overwrite-ignore",
            "--no-autostash",
            "--no-verify-signatures",
        )
        git.run(
            *merge,
            new,
            settings=[f"branch.{name}.mergeOptions="],
            variables={"GIT_REFLOG_ACTION": "treeward land"},
        )

    def pushed(self) -> None:
        """git has moved the remote-tracking ref."""

    def undo_commands(self, base: str, old: str, branch: str, head: str) -> list[list[str]]:
        path = self.checkout_of(base)
        git = ["git", "-C", path or self._repository.root or self.git_dir]
        back = [*git, "reset", "--keep", old] if path else [*git, "branch", "--force", base, old]
        return [back, [*git, "branch", "--force", branch, head]]


def _tree(path: str) -> Tree:
    return Tree(path, markers.git_dir_of(path) or layout.store_of(path))
