"""Comparing, merging and rebasing commits, with no checkout and no index. jj's commits are git's too."""

import os
import stat
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from treeward import text
from treeward.errors import TreewardError, VcsError
from treeward.vcs import markers, trees
from treeward.vcs.branches import Branches, Tips, Work
from treeward.vcs.git.command import Git, split
from treeward.vcs.git.remotes import FETCH, Remotes, await_remote
from treeward.vcs.runner import has_terminal

_NOWHERE = "refs/treeward/scratch"


class Conflict(TreewardError):
    def __init__(self, paths: list[str], *, squash_would_do: bool = False) -> None:
        super().__init__(f"it conflicts in {text.some(paths, 10)}")
        self.paths = paths
        self.squash_would_do = squash_would_do


class Comparison(NamedTuple):
    fork: str  # where the work left the base
    ahead: int
    behind: int
    added: int  # lines
    removed: int
    paths: list[str]  # a renamed file has two
    files: int


@contextmanager
def scratch(branches: Branches, place: str) -> Iterator["Commits"]:
    """Whatever is made in the block goes into a temporary directory, and not into the user's repository."""
    with tempfile.TemporaryDirectory(prefix="treeward-") as objects:
        os.mkdir(f"{objects}/info")
        with open(f"{objects}/info/alternates", "wb") as file:
            file.write(_quoted(f"{branches.git_dir}/objects") + b"\n")
        yield Commits(branches, place, objects)


class Commits:
    def __init__(self, branches: Branches, place: str, objects: str = "") -> None:
        """`place` is a checkout whose .gitattributes say how files merge, or else the git directory."""
        self._branches = branches
        self._place = place
        self.objects = objects
        self._git = self._git_in(place)

    def _git_in(self, place: str) -> Git:
        git = Git(place, self._branches.git_dir, work_tree=place != self._branches.git_dir)
        return git.writing_to(self.objects) if self.objects else git

    def snapshot(self, root: str, work: Work, *, largest: float = float("inf")) -> str:
        """A commit of the uncommitted work. For a file over `largest`, it has only the size and time."""
        orders, regular = [], {}
        for path in work.paths:
            found = os.lstat(f"{root}/{path}") if trees.exists(root, path) else None
            if found and stat.S_ISREG(found.st_mode) and found.st_size <= largest:
                regular[path] = b"100755" if found.st_mode & stat.S_IXUSR else b"100644"
            else:
                orders.append(_order(root, path, found))
        if regular:
            flags = ("-w", "--stdin-paths", *(() if self._branches.converts else ("--no-filters",)))
            names = b"".join(_quoted(path) + b"\n" for path in regular)
            blobs = self._git_in(root).run("hash-object", *flags, stdin=names).split()
            orders += (
                b"M %b %b %b\n" % (regular[path], blob, _quoted(path))
                for path, blob in zip(regular, blobs, strict=True)
            )
        if not orders:
            return work.head
        # This changes only the trees on the way to each path. An index would cost as much as the whole tree.
        start = f"commit {_NOWHERE}\nmark :1\ncommitter treeward <> 0 +0000\ndata 0\nfrom {work.head}\n"
        script = b"".join([start.encode(), *sorted(orders), f"\nget-mark :1\nreset {_NOWHERE}\n".encode()])
        return self._git.line("fast-import", "--quiet", stdin=script, settings=["fastimport.unpackLimit=0"])

    def contains(self, commits: Sequence[str], commit: str) -> bool:
        return not self._git.run("rev-list", "-n", "1", commit, "--not", *commits, "--")

    def is_pushed(self, commit: str) -> bool:
        return self.contains(["--remotes"], commit)

    def landing_point(self, tips: Tips) -> tuple[str, bool]:
        """The commit that work would land on, and whether the local base and the remote's have diverged."""
        if len(tips.commits) < 2:
            return tips.commits[0], False
        if self.contains([tips.remote], tips.local):
            return tips.remote, False
        return tips.local, not self.contains([tips.local], tips.remote)

    def fork(self, head: str, tips: Tips) -> str:
        if fork := self._git.line("merge-base", head, *tips.commits, ok=(0, 1)):
            return fork
        raise VcsError("it has no commit in common with its base")

    def compare(self, head: str, snapshot: str, tips: Tips, onto: str, *, diverged: bool) -> Comparison:
        fork, ahead, behind = (head, 0, 0) if head == onto else self._distance(head, tips, onto, diverged)
        numstat = ("diff-tree", "-r", "-z", "--numstat", "--find-renames", fork, snapshot)
        lines = self._git.run(*numstat) if fork != snapshot else b""
        added, removed, files, paths, fields = 0, 0, 0, [], iter(split(lines))
        for field in fields:
            plus, minus, path = field.split("\t", 2)
            added, removed = added + int(plus.strip("-") or 0), removed + int(minus.strip("-") or 0)
            paths += [path] if path else [next(fields), next(fields)]
            files += 1
        return Comparison(fork, ahead, behind, added, removed, paths, files)

    def _distance(self, head: str, tips: Tips, onto: str, diverged: bool) -> tuple[str, int, int]:
        """Where `head` left the base, and how many commits it is ahead and behind."""
        marked = self._git.lines("rev-list", "--left-right", "--boundary", f"{onto}...{head}", "--")
        behind, ahead = (sum(line[0] == side for line in marked) for side in "<>")
        forks = [line[1:] for line in marked if line[0] == "-"]
        if ahead and diverged:  # the remote's branch may have some of those
            ahead = int(self._git.line("rev-list", "--count", head, "--not", *tips.commits, "--"))
            forks = []
        return forks[0] if len(forks) == 1 else self.fork(head, tips), ahead, behind

    def conflicts(self, one: str, other: str) -> list[str]:
        return self._merge(one, other)[1]

    def _merge(self, one: str, other: str) -> tuple[str, list[str]]:
        merge = ("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", one, other)
        call = self._git.start(*merge, ok=(0, 1))
        tree, *paths = split(call.output()) or [""]
        if not tree:
            raise VcsError(call.errors)
        # git gives a file that clashes with a directory a name that ends in its side's commit.
        paths = [path.removesuffix(f"~{one}").removesuffix(f"~{other}") for path in paths if path]
        return tree, list(dict.fromkeys(paths)) or (["a renamed directory"] if call.status else [])

    def _apply(self, start: str, end: str, onto: str) -> str:
        """The tree of `onto` with the change from `start` to `end`. Raises Conflict."""
        # git 2.39 cannot be told a merge's base, so each side gets a stand-in whose parent is that base.
        sides = (self._git.commit_tree(f"{side}^{{tree}}", "treeward: probe", start) for side in (onto, end))
        tree, paths = self._merge(*sides)
        if paths:
            raise Conflict(paths)
        return tree

    def rebase(self, head: str, tips: Tips, onto: str) -> str:
        """Replay the commits that the base lacks. Those that it already has by content are dropped."""
        fork = self.fork(head, tips)
        if fork == onto:
            return head
        listing = ("rev-list", "--reverse", "--topo-order", "--parents", head, "--not", *tips.commits, "--")
        rows = [line.split() for line in self._git.lines(*listing)]
        whole, result = self._apply(fork, head, onto), onto
        try:
            for commit, parent in (row for row in rows if len(row) == 2):
                tree = self._apply(parent, commit, result)
                if tree != self._tree(result) or self._tree(commit) == self._tree(parent):
                    result = self._commit(tree, result, self._message(commit), commit)
        except Conflict as conflict:
            raise Conflict(conflict.paths, squash_would_do=True) from None
        # A replay leaves out merge commits, and with them any change that was made only there.
        if any(len(row) != 2 for row in rows) and self._tree(result) != whole:
            lost = self._git.fields("diff-tree", "-r", "-z", "--name-only", result, whole)
            raise Conflict(lost, squash_would_do=True)
        return result

    def squash(self, head: str, tips: Tips, onto: str, message: str) -> str:
        tree = self._apply(self.fork(head, tips), head, onto)
        if tree == self._tree(onto):
            return onto
        own = self._git.lines("rev-list", "--reverse", "--no-merges", head, "--not", *tips.commits, "--") or [
            head
        ]
        return self._commit(
            tree,
            onto,
            os.fsencode(f"{message}\n") if message else b"\n".join(map(self._message, own)),
            own[0],
        )

    def _tree(self, commit: str) -> str:
        return self._git.resolve(f"{commit}^{{tree}}")

    def _message(self, commit: str) -> bytes:
        return (
            self._git.run("log", "-1", "--no-show-signature", "--format=%B", commit, "--").rstrip(b"\n")
            + b"\n"
        )

    def _commit(self, tree: str, parent: str, message: bytes, original: str) -> str:
        """With the author of `original`, and signed if the user's own commits are."""
        shown = ("log", "-1", "--no-show-signature", "--date=raw", "--format=%an%x00%ae%x00%ad%x00%cn%x00%ce")
        name, email, date, *committer = self._git.line(*shown, original, "--").split("\0")
        variables = {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": email, "GIT_AUTHOR_DATE": f"@{date}"}
        if not self._git.line("config", "user.email", ok=(0, 1)):  # a jj user may never have told git
            variables |= dict(zip(("GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"), committer, strict=True))
        signs = (
            not self.objects
            and self._git.line("config", "--type=bool", "commit.gpgSign", ok=(0, 1)) == "true"
        )
        flags = ("-p", parent, *(["-S"] if signs else []))
        options = {"stdin": message, "variables": variables, "terminal": signs and has_terminal()}
        return self._git.line("commit-tree", *flags, tree, **options)

    def count(self, commit: str, since: str) -> int:
        return int(self._git.line("rev-list", "--count", commit, "--not", since, "--"))

    def diff(self, fork: str, snapshot: str, options: Sequence[str], *, capture: bool) -> tuple[int, str]:
        """Run git's own diff, with the user's pager unless it is captured. Gives its status and its text."""
        argv, environment = self._git.as_for_the_user("diff", fork, snapshot, *options)
        done = subprocess.run(argv, env=environment, stdout=subprocess.PIPE if capture else None, check=False)
        return done.returncode, os.fsdecode(done.stdout or b"")

    def fetch_ref(self, remote: str, ref: str, timeout: float) -> str:
        """The commit of a ref that the clone does not follow, such as a pull request's."""
        kept = f"refs/treeward/fetched/{ref.removeprefix('refs/')}"
        arguments = ("--no-tags", "--refmap=", "--end-of-options", remote, f"+{ref}:{kept}")
        await_remote(self._git.start(*FETCH, *arguments, foreign=True, **self._limits(timeout)), timeout)
        commit = self._git.resolve(kept)
        self._git.update_refs([f"delete {kept}"])
        return commit

    def push(self, remote: str, branch: str, commit: str, timeout: float) -> None:
        """Never by force, and with nothing but this one ref, whatever the user's settings would add."""
        arguments = (
            "--quiet",
            "--no-follow-tags",
            "--end-of-options",
            remote,
            f"{commit}:refs/heads/{branch}",
        )
        settings = [f"remote.{remote}.mirror=false"]
        call = self._git.start(
            "push", *arguments, settings=settings, hooks=True, foreign=True, **self._limits(timeout)
        )
        await_remote(call, timeout)

    def _limits(self, timeout: float) -> dict[str, Any]:
        return Remotes(self._git, self._branches.git_dir).limits(timeout)


def _order(root: str, path: str, found: os.stat_result | None) -> bytes:
    """fast-import's line for a path that is not an ordinary file of ordinary size."""
    place, name = f"{root}/{path}", _quoted(path)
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


def _quoted(path: str) -> bytes:
    plain = (b"\\%03o" % byte if byte < 32 or byte in b'"\\' else bytes([byte]) for byte in os.fsencode(path))
    return b'"%b"' % b"".join(plain)
