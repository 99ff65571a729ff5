"""Finding, keeping and putting back what only one working tree has.

The saved state is a list of parts, one for the slot and one for each submodule. File contents are not in it:
the pool moves changed files whole, so they stay byte for byte and never enter the object store.
"""

import os
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

from treeward import files
from treeward.errors import VcsError
from treeward.vcs import markers, trees
from treeward.vcs.git import status
from treeward.vcs.git.command import Git, joined
from treeward.vcs.git.status import GITLINK, Detail, Tree
from treeward.vcs.protocol import Inspection, Salvage

PINS = "refs/treeward"
RESET_MESSAGE = "treeward: reset"
_PER_WORKTREE = ("refs/bisect", "refs/rewritten", "refs/worktree")
_MERGE_FILES = ("MERGE_HEAD", "MERGE_MSG", "MERGE_MODE", "SQUASH_MSG")
_OPERATION_FILES = ("MERGE_HEAD", "rebase-merge/orig-head", "rebase-apply/orig-head")
_AUTOSTASHES = ("rebase-merge/autostash", "rebase-apply/autostash")


class Part(NamedTuple):
    path: str  # "" for the slot itself
    git_dir: str
    head: str
    branch: str
    target: str
    commits: list[str]
    left_behind: list[str]  # commits that HEAD was moved away from
    staged: dict[str, list[str]]  # for each staged path, its entries; none means removed
    intended: list[str]  # added with --intent-to-add
    deleted: list[str]
    flagged: dict[str, str]
    merge: dict[str, str]


def plan(inspection: Inspection, target: str | None, known: str, prefix: str = "") -> Salvage:
    detail: Detail = inspection.detail
    tree = detail.tree
    changes = [change for change in detail.changes if change.path not in detail.submodules]
    present = {change.path for change in changes if trees.exists(tree.path, change.path)}
    # git calls a file deleted when a directory has taken its place.
    deleted = [change.path for change in changes if change.path not in present or change.unstaged == "D"]
    paths = [*present, *loose_paths(inspection, recurse=False)]
    if target and (target != inspection.head or changes):
        paths += _overwritten(detail, target, deleted)

    left_behind = [commit for commit in _left_behind(tree) if commit != known] if inspection.head else []
    tips = [inspection.head, *left_behind, *_held_by_operations(detail, removal=target is None)]
    commits = _unreached(tree.git, [tip for tip in tips if tip not in ("", known)], submodule=bool(prefix))
    index = {change.path: change.entries for change in detail.changes if change.staged != "."}
    merge = {
        name: content for name in _MERGE_FILES if (content := files.read_bytes(f"{tree.git_dir}/{name}"))
    }
    part = Part(
        path=prefix.rstrip("/"),
        git_dir=tree.git_dir,
        head=inspection.head,
        branch=inspection.branch,
        target=target or "",
        commits=commits,
        left_behind=left_behind,
        staged=index,
        intended=[change.path for change in changes if change.unstaged == "A"],
        deleted=deleted,
        flagged=detail.flagged,
        merge={name: os.fsdecode(content) for name, content in merge.items()},
    )
    found = [Salvage([prefix + path for path in paths], commits, len(index), len(deleted), [part._asdict()])]
    found += (_plan_submodule(inspection, path, target, known, prefix) for path in detail.submodules)
    return Salvage(
        trees.outermost(path for each in found for path in each.paths),
        [commit for each in found for commit in each.commits],
        sum(each.staged for each in found),
        sum(each.deleted for each in found),
        [part for each in found for part in each.state],
    )


def _plan_submodule(outer: Inspection, path: str, target: str | None, known: str, prefix: str) -> Salvage:
    tree: Tree = outer.detail.tree
    inspection: Inspection = outer.detail.submodules[path]
    inner: Tree = inspection.detail.tree
    pin, known_pin = (_pin(tree, commit, path) for commit in (target, known))
    if pin and not inner.git.resolve(f"{pin}^{{commit}}"):
        _fetch_pin(inner, pin)
    salvage = plan(inspection, pin or None, known_pin, f"{prefix}{path}/")
    if files.is_directory(f"{inner.path}/.git") and not pin:
        return salvage._replace(paths=[prefix + path])  # its whole repository is inside
    if target and not pin:
        names = (name for name in os.listdir(inner.path) if name != ".git")
        return salvage._replace(paths=[f"{prefix}{path}/{name}" for name in names])
    return salvage


def _pin(tree: Tree, commit: str | None, path: str) -> str:
    if not commit or not tree.git.resolve(f"{commit}^{{commit}}"):
        return ""
    words = tree.git.line("--literal-pathspecs", "ls-tree", "-z", commit, "--", path).split(maxsplit=3)
    return words[2] if words[:1] == [GITLINK] else ""


def _fetch_pin(tree: Tree, pin: str) -> None:
    tree.git.run("fetch", "--quiet", "--all", foreign=True, timeout=300)
    if not tree.git.resolve(f"{pin}^{{commit}}"):
        remote = (tree.git.lines("remote") or ["origin"])[0]
        tree.git.run("fetch", "--quiet", "--end-of-options", remote, pin, foreign=True, timeout=300)


def loose_paths(inspection: Inspection, *, recurse: bool = True) -> list[str]:
    detail: Detail = inspection.detail
    if not inspection.untracked:
        return []
    inner = tuple(f"{path}/" for path in detail.submodules)
    paths = [path for path in inspection.untracked if not path.startswith(inner)]
    if any(path.endswith("/") for path in paths):
        paths = trees.cover(paths, *status.untracked_and_ignored(detail.tree))
    for path, submodule in detail.submodules.items() if recurse else ():
        paths += (f"{path}/{name}" for name in loose_paths(submodule))
    return paths


def _overwritten(detail: Detail, target: str, deleted: list[str]) -> list[str]:
    """The files, ignored ones above all, that stand where the reset will write."""
    tree = detail.tree
    flags = ("--cached", "--name-status", "-z", "--no-renames", "--ignore-submodules=none")
    fields = tree.git.fields("diff-index", *flags, target, "--")
    letters = dict(zip(fields[1::2], fields[::2], strict=True))
    arriving = [path for path, letter in letters.items() if letter in "DT" and path not in detail.submodules]
    blocking = trees.in_the_way(tree.path, [*arriving, *deleted])
    inner = tuple(f"{path}/" for path in detail.submodules)
    return [path for path in blocking if letters.get(path, "D") == "D" and not path.startswith(inner)]


def _left_behind(tree: Tree) -> list[str]:
    """Where HEAD stood before each checkout since our last reset. Amends and rebases are not losses."""
    log = tree.git.lines("log", "-g", "--no-show-signature", "-n", "5000", "--format=%H %gs", "HEAD", "--")
    commits = []
    for newer, older in pairwise(line.partition(" ") for line in log):
        if newer[2] == RESET_MESSAGE:
            break
        if newer[2].startswith("checkout: "):
            commits.append(older[0])
    return list(dict.fromkeys(commits))


def _held_by_operations(detail: Detail, *, removal: bool) -> list[str]:
    tree = detail.tree
    names: list[str] = []
    if detail.residue:
        names += status.PSEUDO_REFS
        for file in (*_OPERATION_FILES, *_AUTOSTASHES):
            names += os.fsdecode(files.read_bytes(f"{tree.git_dir}/{file}") or b"").split()
    if detail.residue or removal:
        names += tree.git.lines("for-each-ref", "--format=%(objectname)", *_PER_WORKTREE)
    if not names:
        return []
    answers = tree.git.lines("cat-file", "--batch-check", stdin=joined(names, "\n"))
    return [line.split()[0] for line in answers if " commit " in line]


def _keepers(*, submodule: bool) -> list[str]:
    """The refs that outlive a slot. A submodule's own branches do not, and a rescue may be dropped."""
    if submodule:
        return ["--remotes"]
    return [*(f"--exclude={space}/*" for space in (PINS, *_PER_WORKTREE)), "--glob=refs/*"]


def _unreached(git: Git, tips: list[str], *, submodule: bool) -> list[str]:
    if not tips:
        return []
    keepers = _keepers(submodule=submodule)
    alone = set(git.lines("rev-list", "--stdin", "--not", *keepers, stdin=joined(tips, "\n")))
    return [tip for tip in dict.fromkeys(tips) if tip in alone]


def preserve(salvage: Salvage, rescue_id: str, directory: str) -> None:
    for number, part in enumerate(parts(salvage.state)):
        git = Git(part.git_dir, part.git_dir, work_tree=True)
        pins = {f"commit-{n}": commit for n, commit in enumerate(part.commits)}
        if part.head:
            pins["head"] = part.head
        staged = {entry.split()[1] for each in part.staged.values() for entry in each if entry[:6] != GITLINK}
        if staged:
            # A flat tree keeps every staged blob, conflict stages too, which no ordinary tree could hold.
            tree = git.line("mktree", stdin=joined((f"100644 blob {blob}\t{blob}" for blob in staged), "\n"))
            pins["staged"] = git.commit_tree(tree, f"treeward: staged content of rescue {rescue_id}")
        refs = {f"{PINS}/rescue/{rescue_id}/{name}": commit for name, commit in pins.items()}
        updates = joined((f"update {ref} {commit}" for ref, commit in refs.items()), "\n")
        git.run("update-ref", "--stdin", stdin=updates, settings=("core.fsync=reference",))
        if staged or _unreached(git, list(pins.values()), submodule=bool(part.path)):
            # The pins go with the repository, and a submodule's with the slot. The bundle stays.
            keepers = _keepers(submodule=bool(part.path))
            git.run("bundle", "create", "--quiet", _bundle(directory, number), *refs, "--not", *keepers)
            files.sync(_bundle(directory, number))


def parts(state: Any) -> list[Part]:
    return [Part(**part) for part in state]


def _bundle(directory: str, number: int) -> str:
    return f"{directory}/commits-{number}.bundle"


def unbundle(git: Git, directory: str, number: int) -> None:
    if os.path.exists(_bundle(directory, number)):
        git.run("bundle", "unbundle", _bundle(directory, number))


def restore(
    root: Tree, state: Any, directory: str, paths: list[str], put: Callable[[list[str]], None]
) -> None:
    saved = parts(state)
    opened = {"": root}
    for number, part in enumerate(saved):
        prefix = f"{part.path}/" if part.path else ""
        if any(files.within(part.path, path) for path in paths):
            continue  # it was saved whole, with its repository
        if part.path:
            outer = max((path for path in opened if not path or files.within(part.path, path)), key=len)
            inner = _open_submodule(opened[outer], part.path.removeprefix(f"{outer}/" if outer else ""))
            unbundle(inner.git, directory, number)
            inner.git.run("checkout", "--quiet", "--detach", part.head, "--")
            opened[part.path] = inner
        below = tuple(f"{other.path}/" for other in saved if other.path.startswith(prefix) and other != part)
        own = [path for path in paths if path.startswith(prefix) and not path.startswith(below)]
        tree = opened[part.path]
        for path in part.deleted:
            if trees.exists(tree.path, path) and not files.is_directory(f"{tree.path}/{path}"):
                os.unlink(f"{tree.path}/{path}")
        trees.remove_empty_parents(tree.path, part.deleted)
        put(own)
        _restore_index(tree, part)


def _open_submodule(outer: Tree, path: str) -> Tree:
    if not markers.git_dir_of(f"{outer.path}/{path}"):
        # This fails after cloning if the pin was never pushed. The bundle has that commit.
        update = ("--literal-pathspecs", "submodule", "update", "--init", "--checkout", "--", path)
        Git(outer.path).run(*update, ok=range(256), foreign=True, timeout=600)
    tree = status.submodule(outer, path)
    if tree is None:
        raise VcsError(f"cannot check out the submodule {path}")
    if not os.path.exists(f"{tree.git_dir}/index"):
        tree.git.run("read-tree", "--reset", "-u", "HEAD")
    return tree


def _restore_index(tree: Tree, part: Part) -> None:
    if not part.head:
        tree.git.run("symbolic-ref", "HEAD", f"refs/heads/{part.branch or 'restored'}")
        tree.git.run("read-tree", "--empty")
    nothing = "0" * len(tree.git.line("hash-object", "--stdin", stdin=b""))
    lines = [f"0 {nothing}\t{path}" for path in part.staged]
    lines += (f"{entry}\t{path}" for path, entries in part.staged.items() for entry in entries)
    tree.git.run("update-index", "-z", "--index-info", stdin=joined(lines))
    if part.intended:
        add = ("add", "--force", "--intent-to-add", "--pathspec-from-file=-", "--pathspec-file-nul")
        tree.git.run("--literal-pathspecs", *add, stdin=joined(part.intended))
    for flag, letters in (("--assume-unchanged", "hs"), ("--skip-worktree", "Ss")):
        if flagged := [path for path, letter in part.flagged.items() if letter in letters]:
            tree.git.run("update-index", flag, "-z", "--stdin", stdin=joined(flagged))
    for name in _MERGE_FILES:
        if name in part.merge:
            files.replace_file(f"{tree.git_dir}/{name}", os.fsencode(part.merge[name]))
