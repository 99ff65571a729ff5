"""Questions about a task's commits, and snapshots of its uncommitted work."""

import os
import stat
import subprocess
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from treeward.vcs import markers, trees
from treeward.vcs.branches import Branches, Own, Tips, Work
from treeward.vcs.git import blobs, merging
from treeward.vcs.git.circumstances import Circumstances
from treeward.vcs.git.command import Git, joined, split
from treeward.vcs.git.merging import quoted
from treeward.vcs.git.remotes import FETCH, Remotes, await_remote
from treeward.vcs.git.rescue import history


class Comparison(NamedTuple):
    added: int  # lines
    removed: int
    paths: list[str]  # a renamed file has two
    files: int


class Commits:
    def __init__(self, branches: Branches, place: str, objects: str = "") -> None:
        """`place` is a checkout whose .gitattributes say how files merge, or else the git directory."""
        self._branches, self._place = branches, place
        self.objects = objects
        self.git = self._git_in(place)

    @classmethod
    @contextmanager
    def scratch(cls, branches: Branches, place: str) -> Iterator["Commits"]:
        """What is made in the block goes into a temporary directory, and not into the user's repository."""
        with merging.scratch_objects(branches.git_dir) as objects:
            yield cls(branches, place, objects)

    def _git_in(self, place: str) -> Git:
        git_dir = self._branches.git_dir
        git = Git(place, git_dir, work_tree=place != git_dir, settings=self._branches.merge_settings)
        return git.writing_to(self.objects) if self.objects else git

    def limits(self, timeout: float) -> dict[str, Any]:
        """The options for a call that reaches a remote."""
        return Remotes(self.git, self._branches.git_dir).limits(timeout)

    def past_of_remote(self, remote: str, branch: str) -> list[str]:
        """Every commit that the remote's branch is known to have been at."""
        return history.past_with_first(self.git, f"refs/remotes/{remote}/{branch}")

    def log_of_remote(self, remote: str, branch: str) -> list[tuple[str, bool]]:
        """The same, newest first, each with whether a push from this clone has put it there."""
        ref = f"refs/remotes/{remote}/{branch}"
        if not self.git.resolve(ref):
            return []
        logged = [(commit, message == "update by push") for commit, message in history.log(self.git, ref)]
        return [*logged, *((each, False) for each in self.past_of_remote(remote, branch)[-1:] if each)]

    def snapshot(self, root: str, work: Work, *, largest: float = float("inf")) -> str:
        """A commit of the uncommitted work. For a file over `largest`, it has only the size and time."""
        orders, regular = [], {}
        for path, found in trees.look_at(root, work.paths):
            if found and stat.S_ISREG(found.st_mode) and found.st_size <= largest:
                regular[path] = b"100755" if found.st_mode & stat.S_IXUSR else b"100644"
            else:
                orders.append(_order(root, path, found))
        stored = blobs.store(self._git_in(root), root, list(regular), converts=self._branches.converts)
        orders += (b"M %b %b %b\n" % (mode, stored[path], quoted(path)) for path, mode in regular.items())
        return merging.amended(self.git, work.head, sorted(orders))

    def contains(self, commits: Sequence[str], commit: str) -> bool:
        return not self.git.run("rev-list", "-n", "1", commit, "--not", *commits, "--")

    def between(self, outside: Iterable[str], heads: Iterable[str]) -> list[str]:
        """The commits that `heads` have and `outside` lacks. One that git has since pruned is passed over."""
        revisions = [*filter(None, heads), *(f"^{each}" for each in outside if each)]
        return self.git.lines("rev-list", "--ignore-missing", "--stdin", stdin=joined(revisions, "\n"))

    def past(self, name: str, remote: str) -> list[str]:
        """Where the branch has been, here or on the remote. Under jj, only a colocated repository knows."""
        return history.past(self.git, (f"refs/heads/{name}", f"refs/remotes/{remote}/{name}"))

    def is_pushed(self, commit: str) -> bool:
        return self.contains(["--remotes"], commit)

    def landing_point(self, tips: Tips) -> tuple[str, bool]:
        """The commit that work would land on, and whether the local base and the remote's have diverged."""
        if len(tips.commits) < 2:
            return tips.commits[0], False
        shared = self.git.line("merge-base", *tips, ok=(0, 1))
        return (tips.remote, False) if shared == tips.local else (tips.local, shared != tips.remote)

    def fork(self, own: Own) -> str:
        """The one commit to compare work with, which may begin at several."""
        return merging.joint(self.git, sorted(own.begins, key=lambda each: each in own.left_out))

    def compare(self, fork: str, snapshot: str) -> Comparison:
        numstat = ("diff-tree", "-r", "-z", "--numstat", "--find-renames", fork, snapshot)
        lines = self.git.run(*numstat) if fork != snapshot else b""
        added, removed, files, paths, fields = 0, 0, 0, [], iter(split(lines))
        for field in fields:
            plus, minus, path = field.split("\t", 2)
            added, removed = added + int(plus.strip("-") or 0), removed + int(minus.strip("-") or 0)
            paths += [path] if path else [next(fields), next(fields)]
            files += 1
        return Comparison(added, removed, paths, files)

    def conflicts(self, pairs: Sequence[tuple[str, str]]) -> list[list[str]]:
        return [each.conflicts for each in merging.merge_each(self.git, pairs)]

    def circumstances(self, paths: Collection[str]) -> Circumstances:
        return Circumstances.of(self.git, self._place, self._branches.git_dir, paths)

    def diff(self, fork: str, snapshot: str, options: Sequence[str], *, capture: bool) -> tuple[int, str]:
        """Run git's own diff, with the user's pager unless it is captured. Gives its status and its text."""
        argv, environment = self.git.as_for_the_user("diff", fork, snapshot, *options)
        done = subprocess.run(argv, env=environment, stdout=subprocess.PIPE if capture else None, check=False)
        return done.returncode, os.fsdecode(done.stdout or b"")

    def fetch_ref(self, remote: str, ref: str, timeout: float) -> str:
        """The commit of a ref that the clone does not follow, such as a pull request's."""
        kept = f"refs/treeward/fetched/{ref.removeprefix('refs/')}"
        arguments = ("--no-tags", "--refmap=", "--end-of-options", remote, f"+{ref}:{kept}")
        limits = Remotes(self.git, self._branches.git_dir).limits(timeout)
        await_remote(self.git.start(*FETCH, *arguments, foreign=True, **limits), timeout)
        commit = self.git.resolve(kept)
        self.git.update_refs([f"delete {kept}"])
        return commit


def _order(root: str, path: str, found: os.stat_result | None) -> bytes:
    """fast-import's line for a path that is not an ordinary file of ordinary size."""
    place, name = f"{root}/{path}", quoted(path)
    if found and stat.S_ISLNK(found.st_mode):
        mode, content = b"120000", os.fsencode(os.readlink(place))
    elif found and stat.S_ISREG(found.st_mode):
        mode, content = b"100644", f"\0{found.st_size} {found.st_mtime_ns}".encode()
    elif found and stat.S_ISDIR(found.st_mode) and markers.is_repository(os.listdir(place)):
        head = Git(place).line("rev-parse", "--quiet", "--verify", "HEAD", ok=(0, 1, 128))
        return b"M 160000 %b %b\n" % (head.encode(), name) if head else b"D %b\n" % name
    else:
        return b"D %b\n" % name
    return b"M %b inline %b\ndata %d\n%b\n" % (mode, name, len(content), content)
