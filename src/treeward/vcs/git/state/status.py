"""Reading the state of one working tree, with nothing hidden by flags or settings."""

import filecmp
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any, NamedTuple

from treeward import files
from treeward.vcs import litter, markers, trees
from treeward.vcs.git import queries
from treeward.vcs.git.command import Git, joined, split
from treeward.vcs.git.state import metadata, porcelain, twins
from treeward.vcs.git.state.porcelain import STATUS, Change, Report
from treeward.vcs.git.state.tree import OPERATIONS, BlindSpots, Tree, gitlinks_in
from treeward.vcs.protocol import Damaged, Inspection

LINE_ENDINGS = ("text", "crlf", "eol")
CONVERTING = (*LINE_ENDINGS, "ident", "filter", "working-tree-encoding")
FEW_PATHS = 100  # git tries each on every entry of the index, so more would cost as much as a whole walk
FEW_PATHS_SETTINGS = ("core.preloadIndex=false",)  # which would try them on every entry once more
_LARGEST_READ = 1 << 20
_WITH_HEAD = ("--branch", "--no-ahead-behind")
INDEX_FLAGS = ("ls-files", "-z", "-v", "--sparse")
RULE_FILES = (".gitignore", ".gitattributes", ".gitmodules")  # they decide what git makes of other paths


class Detail(NamedTuple):
    tree: Tree
    changes: list[Change]
    flagged: dict[str, str]  # the `ls-files -v` letter of each skip-worktree or assume-unchanged path
    residue: list[str]
    submodules: dict[str, Inspection]
    leftovers: list[str]  # relative to the tree's git directory
    blind_spots: BlindSpots | None = None  # if they were looked for during the walk
    misreported: Sequence[str] = ()  # git calls these modified, for a twin or an attribute, and they are not

    @property
    def index_is_heads(self) -> bool:
        """Nothing is staged, or marked to be added."""
        return all(change.staged == "." and change.unstaged != "A" for change in self.changes)


def of_files(tree: Tree, paths: Collection[str] = (), settings: Iterable[str] = ()) -> Report:
    """The changes and each new file. If `paths` are given, the rest of the checkout may be left out."""
    flags = (*_WITH_HEAD, "--untracked-files=all", "--ignore-submodules=none")
    few = paths if len(paths) <= FEW_PATHS else ()
    look = ("--no-optional-locks", "--literal-pathspecs", *STATUS, *flags, "--", *few)
    return porcelain.parse(tree.git.run(*look, settings=settings))


def hidden_edits(tree: Tree, index: bytes, paths: Collection[str]) -> set[str]:
    """The edits among `paths` that `git status` does not show, since a flag in the index hides them."""
    flagged = _flagged(tree, index, staged_form=False)
    flagged = {path: letter for path, letter in flagged.items() if path in paths}
    changes = _changes_with_flags_cleared(tree, flagged, "none") if flagged else []
    return {change.path for change in changes if change.path in flagged}


class Walk:
    """git's look at every file. It runs from the moment that this is made."""

    def __init__(self, tree: Tree, *, exclusive: bool) -> None:
        self._tree, self._git, self._exclusive = tree, tree.git, exclusive
        self.has_submodules = tree.has_submodules()
        submodules = "dirty" if self.has_submodules else "none"
        shown = ("--untracked-files=normal", "--ignored=matching", f"--ignore-submodules={submodules}")
        arguments = (*STATUS, *_WITH_HEAD, *shown)
        self._listing = (*INDEX_FLAGS, *(["--stage"] if self.has_submodules else []))
        # Refreshing the index takes its lock, which would fail the holder's own git call.
        self._calls = [tree.git.start(*arguments, variables={"GIT_OPTIONAL_LOCKS": str(int(exclusive))})]
        # The walk may replace half of a split index.
        if not any(name.startswith("sharedindex.") for name in files.names_in(tree.git_dir)):
            self._calls.insert(0, tree.git.start(*self._listing))

    def finish(self) -> Inspection:
        *listing, walk = self._calls
        with closing(self):
            report = None if listing else walk.output()
            index = listing[0].output() if listing else self._git.run(*self._listing)
            plain = is_plain(index)  # here it costs no time, since the walk takes longer than the listing
            report = walk.output() if report is None else report
        special = b"" if plain and not self.has_submodules else index
        return _interpret(
            self._tree, report, special, has_submodules=self.has_submodules, exclusive=self._exclusive
        )

    def close(self) -> None:
        for call in self._calls:
            call.abandon()


def inspect(tree: Tree, *, exclusive: bool) -> Inspection:
    return Walk(tree, exclusive=exclusive).finish()


def _interpret(
    tree: Tree, report: bytes, index: bytes, *, has_submodules: bool, exclusive: bool
) -> Inspection:
    """Complete what a walk has found."""
    flagged = _flagged(tree, index, staged_form=has_submodules)
    head, branch, changes, untracked, ignored = porcelain.parse(report)
    if flagged:
        changes = _changes_with_flags_cleared(tree, flagged, "dirty" if has_submodules else "none")
    reported = {change.path for change in changes}
    changes = without_twins(tree, changes)
    if suspects := [change for change in changes if change.only_content]:
        untouched = _as_checked_out(tree.git, tree.path, suspects)
        changes = [change for change in changes if change.path not in untouched]
    submodules, strays = _submodules(tree, gitlinks_in(index) if has_submodules else [], exclusive)
    residue = tree.residue()

    changed = [change.path for change in changes]
    misreported = sorted(reported.difference(changed))
    untracked, ignored = litter.count_as_ignored(tree.path, [*untracked, *strays], ignored)
    operation = next((name for file, name in OPERATIONS.items() if file in residue), "")
    locks = _locks(tree)
    own_leftovers = metadata.leftovers(tree.git, tree.git_dir, [*residue, *tree.traces()])
    leftovers = [f"{tree.git_dir}/{name}" for name in own_leftovers]
    for path, inner in submodules.items():
        changed += (f"{path}/{name}" for name in inner.changed)
        untracked += (f"{path}/{name}" for name in inner.untracked)
        ignored += (f"{path}/{name}" for name in inner.ignored)
        operation = operation or inner.operation
        locks += inner.locks
        leftovers += inner.leftovers
    pristine = not (changed or untracked or flagged or residue or branch)
    pristine = pristine and all(inner.pristine for inner in submodules.values())
    detail = Detail(tree, changes, flagged, residue, submodules, own_leftovers, misreported=misreported)
    return Inspection(
        head, branch, changed, untracked, operation, locks, pristine, detail, ignored, leftovers
    )


def without_twins(tree: Tree, changes: list[Change]) -> list[Change]:
    """Less the paths that differ only because they share a file with another tracked path."""
    suspects = [change.path for change in changes if change.staged == "." and change.unstaged in "MT"]
    if tree.heeds_case or not suspects:
        return changes
    shadowed = twins.shadowed(tree.git, tree.path, suspects, {change.path for change in changes})
    return [change for change in changes if change.path not in shadowed]


def after_reset(before: Inspection, touched: list[str], head: str) -> Inspection | None:
    """The checkout after a reset that changed only `touched`, if those turn out to be clean."""
    tree: Tree = before.detail.tree
    rules = any(path.rpartition("/")[2] in RULE_FILES for path in touched)
    if rules or len(touched) > FEW_PATHS:
        return None
    flags = ("--untracked-files=normal", "--ignore-submodules=none", "--", *touched)
    look = ("--no-optional-locks", "--literal-pathspecs", *STATUS, *flags)
    if touched and tree.git.run(*look, settings=FEW_PATHS_SETTINGS):
        return None
    gone = set(touched)
    ignored = [path for path in before.ignored if path not in gone and os.path.lexists(f"{tree.path}/{path}")]
    if any(parent + "/" in ignored for path in touched for parent in trees.parents(path)):
        return None  # an ignored folder may hold a tracked file now
    return Inspection(head, "", [], [], "", [], True, Detail(tree, [], {}, [], {}, []), ignored)


def glance(tree: Tree) -> Inspection:
    branch = queries.current_branch(tree.git)
    return Inspection("", branch, [], [], "", _locks(tree), pristine=False)


def _locks(tree: Tree) -> list[str]:
    paths = (f"{tree.git_dir}/{name}" for name in ("index.lock", "HEAD.lock", "reftable/tables.list.lock"))
    return list(filter(os.path.lexists, paths))


def is_plain(index: bytes) -> bool:
    return index.count(b"\0H ") + index.startswith(b"H ") == index.count(b"\0")


def full_report(tree: Tree) -> Report:
    """Lists every untracked file singly, and each path that an ignore pattern matches."""
    flags = ("--untracked-files=all", "--ignored=matching", "--ignore-submodules=all")
    return porcelain.ask(tree.git, *flags, variables={"GIT_OPTIONAL_LOCKS": "0"})


def clear_flags(tree: Tree, paths: Iterable[str], **options: Any) -> None:
    for flag in ("--no-assume-unchanged", "--no-skip-worktree"):  # git obeys only one per call
        tree.git.run("update-index", flag, "-z", "--stdin", stdin=joined(paths), **options)


def _flagged(tree: Tree, index: bytes, *, staged_form: bool) -> dict[str, str]:
    if is_plain(index):
        return {}
    # In a sparse checkout git itself clears the flag of any file that is present.
    harmless = "HMS" if queries.is_sparse(tree.git) else "HM"
    lines = (line for line in split(index) if line[0] not in harmless)
    return {(line.partition("\t")[2] if staged_form else line[2:]): line[0] for line in lines}


@contextmanager
def scratch_index(copy_of: Tree | None = None) -> Iterator[dict[str, Any]]:
    """The options that aim a git call at a temporary index, which starts empty or as a copy."""
    with trees.scratch_directory() as scratch:
        if copy_of:
            # git knows by the index's time which entries it must not trust, and the copy keeps that.
            trees.copy(files.real_path(f"{copy_of.git_dir}/index"), f"{scratch}/index")
        # Writing a split index, even a scratch one, may expire the shared part that the real one needs.
        yield {"variables": {"GIT_INDEX_FILE": f"{scratch}/index"}, "settings": ("core.splitIndex=false",)}


def _changes_with_flags_cleared(tree: Tree, flagged: dict[str, str], submodules: str) -> list[Change]:
    with scratch_index(copy_of=tree) as options:
        clear_flags(tree, flagged, **options)
        flags = ("--untracked-files=no", f"--ignore-submodules={submodules}")
        return porcelain.ask(tree.git, *flags, **options).changes


def _submodules(tree: Tree, gitlinks: list[str], exclusive: bool) -> tuple[dict[str, Inspection], list[str]]:
    submodules: dict[str, Inspection] = {}
    strays: list[str] = []
    for path in dict.fromkeys(gitlinks):
        if not trees.is_directory(tree.path, path):
            continue
        if inner := submodule(tree, path):
            submodules[path] = inspect(inner, exclusive=exclusive)
        else:
            strays += (f"{path}/{name}" for name in os.listdir(f"{tree.path}/{path}"))
    return submodules, strays


def submodule(tree: Tree, path: str) -> Tree | None:
    """The submodule at `path`, if it is checked out."""
    directory = f"{tree.path}/{path}"
    if not trees.is_directory(tree.path, path):
        return None
    if files.is_directory(f"{directory}/.git"):
        return Tree(directory, f"{directory}/.git")
    git_dir = markers.git_dir_of(directory)
    if git_dir and not files.within(git_dir, tree.git_dir):
        raise Damaged(f"its submodule {path} points to a repository that is not its own: {git_dir}")
    return Tree(directory, git_dir) if git_dir else None


def _as_checked_out(git: Git, root: str, changes: list[Change]) -> set[str]:
    """The paths whose files are, byte for byte, what a checkout of the index would write.

    git calls these modified when attributes (line endings, a filter) disagree with what was committed.
    They are not edits, and no reset changes them.
    """
    answers = git.fields(
        "check-attr", "-z", "--stdin", *CONVERTING, stdin=joined(each.path for each in changes)
    )
    rows = zip(answers[::3], answers[1::3], answers[2::3], strict=True)
    found = [(path, name) for path, name, value in rows if value not in ("unspecified", "unset")]
    converted = {path for path, _ in found}
    if len(converted) > FEW_PATHS:  # writing each out would cost more than the whole walk
        by_endings = converted.difference(path for path, name in found if name not in LINE_ENDINGS)
        converted -= {each.path for each in changes if each.path in by_endings and _is_edited(root, each)}
    same, _ = _compare_with_checkout(git, root, converted)
    return set(same)


def _is_edited(root: str, change: Change) -> bool:
    """False if in doubt. A checkout only adds CRs, so a file with none would have to be the stored one."""
    import hashlib

    place, stored = f"{root}/{change.path}", change.entries[0].split()[1]
    with suppress(OSError):
        if os.path.getsize(place) < _LARGEST_READ and b"\r" not in (content := files.read_if_plain(place)):
            whole = b"blob %d\0%b" % (len(content), content)
            return hashlib.new("sha1" if len(stored) == 40 else "sha256", whole).hexdigest() != stored
    return False


def unlike_a_checkout(git: Git, root: str, paths: Collection[str]) -> list[str]:
    _, different = _compare_with_checkout(git, root, paths)
    return different


def _compare_with_checkout(git: Git, root: str, paths: Collection[str]) -> tuple[list[str], list[str]]:
    """The files that are what git would write, and those that are not, less any it cannot write."""
    if not paths:
        return [], []
    with trees.scratch_directory() as scratch:
        write = ("checkout-index", f"--prefix={scratch}/", "-z", "--stdin")
        git.run(*write, stdin=joined(paths), variables={"GIT_LFS_SKIP_SMUDGE": "1"}, ok=range(256))
        written = [path for path in paths if os.path.isfile(f"{scratch}/{path}")]
        return filecmp.cmpfiles(root, scratch, written, shallow=False)[:2]


def ignored_among(git: Git, paths: Sequence[str]) -> list[str]:
    if not paths:
        return []
    # The prefix keeps a leading colon from being read as pathspec magic.
    asked = joined(f"./{path}" for path in paths)
    return [path[2:] for path in git.fields("check-ignore", "-z", "--stdin", stdin=asked, ok=(0, 1))]


def ignored_and_listed(git: Git, manifest: bytes) -> list[str]:
    """The ignored files that the patterns in `manifest` select, other than those of nested repositories."""
    with trees.scratch_directory() as scratch:
        files.replace_file(f"{scratch}/patterns", manifest, synced=False)
        chosen = git.fields("ls-files", "-z", "--others", "--ignored", f"--exclude-from={scratch}/patterns")
    return ignored_among(git, [path for path in chosen if {"", ".jj"}.isdisjoint(path.split("/"))])
