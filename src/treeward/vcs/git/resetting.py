"""Taking a working tree and its submodules to a commit, once all that they hold has been saved."""

from treeward.errors import VcsError
from treeward.vcs import durable, tidying, trees
from treeward.vcs.git import queries, sparse, submodules
from treeward.vcs.git.command import joined
from treeward.vcs.git.remotes import Remotes
from treeward.vcs.git.rescue import history, saved_state
from treeward.vcs.git.rescue.saved_state import Part
from treeward.vcs.git.state import as_new, metadata, status, twins
from treeward.vcs.git.state.status import Detail
from treeward.vcs.git.state.tree import PSEUDO_REFS, SPARSE_PENDING, Tree
from treeward.vcs.protocol import Inspection
from treeward.vcs.runner import TimedOut

WORKERS = 4


def reset(inspection: Inspection, saved: list[Part], remotes: Remotes) -> list[str] | None:
    """Returns the paths that it wrote or deleted, if it is sure that git would see no change in another."""
    root: Tree = inspection.detail.tree
    held = tidying.has_had_holder(root.git_dir)
    touched = _reset(
        inspection, {part.path: part for part in saved if not part.dormant}, "", remotes, root.git_dir, held
    )
    history.forget_log(root.git, root.git_dir)
    for part in saved:
        if part.dormant and part.copy:  # with nothing of the holder's in it, it stays as a cache
            submodules.discard(part.git_dir, root.git_dir)
    return touched


def _reset(
    inspection: Inspection,
    saved: dict[str, Part],
    place: str,
    remotes: Remotes,
    slot_git_dir: str,
    held: bool,
) -> list[str] | None:
    detail: Detail = inspection.detail
    tree, part = detail.tree, saved[place]
    for path, inner in detail.submodules.items():
        inner_part = saved[saved_state.join(place, path)]
        if inner_part.target:
            _reset(inner, saved, inner_part.path, remotes, slot_git_dir, held)
        elif inner_part.module:  # the target has no such submodule, and only its committed files are left
            trees.remove(inner.detail.tree.path)
            trees.remove_empty_parents(tree.path, [path])
            submodules.discard(inner_part.git_dir, slot_git_dir)
    metadata.remove_leftovers(tree.git, tree.git_dir, detail.leftovers)
    for name in tree.traces():
        trees.remove(f"{tree.git_dir}/{name}")
    if detail.flagged:
        status.clear_flags(tree, detail.flagged)
        # Without fresh stat data, git would rewrite these files even if unchanged, and spoil their times.
        tree.git.run("update-index", "-q", "--unmerged", "--ignore-missing", "--refresh", ok=(0, 1))
    if residue := [name for name in detail.residue if name != SPARSE_PENDING]:
        end_operations(tree, residue)
    moves = part.target != inspection.head
    touched = check_out_differences(inspection, part.target, remotes)
    if touched is None and (moves or detail.changes or detail.flagged or sparse.is_pending(tree.git_dir)):
        check_out(tree, part.target, remotes)
    if moves and inspection.head and not tree.heeds_case:
        letters = tree.differences(part.target, inspection.head)
        twins.write_survivors(tree.git, tree.path, [path for path in letters if letters[path] == "A"])
    as_new.restore(inspection, part.target, touched or (), held=held)
    # The log entry separates this holder's commits from the next one's. git logs only a real move, so if
    # HEAD is at the target already, we move it away and back.
    if moves or inspection.branch:
        _move_head(tree, part.target)
    elif elsewhere := [commit for commit in part.left_behind if commit != part.target]:
        _move_head(tree, elsewhere[0])
        _move_head(tree, part.target)
    submodules.forget_private_refs(tree.git, part)
    return touched


def _move_head(tree: Tree, commit: str) -> None:
    tree.git.run("update-ref", "--no-deref", "--create-reflog", "-m", history.RESET_MESSAGE, "HEAD", commit)


def check_out_differences(inspection: Inspection, target: str, remotes: Remotes) -> list[str] | None:
    """Write only the files that differ, where a full checkout would look at every one. None if it cannot."""
    detail: Detail = inspection.detail
    tree, edited = detail.tree, [change.path for change in detail.changes]
    unusual = detail.flagged or detail.residue or detail.submodules or sparse.has_patterns(tree.git_dir)
    if unusual or not detail.index_is_heads or not inspection.head or remotes.checkout_limits():
        return None
    moving = tree.differences(target, inspection.head)
    touched = list(dict.fromkeys([*edited, *moving]))
    # `restore` writes and deletes in one pass, so it could delete what it has written under a related name.
    apart = "A" not in moving.values() or (tree.heeds_case and len(trees.outermost(touched)) == len(touched))
    try:
        if moving and apart and len(touched) <= status.FEW_PATHS:
            restore = ("restore", "--staged", "--worktree", f"--source={target}", "--", *touched)
            durable.settle(tree.git_dir)
            tree.git.run("--literal-pathspecs", *restore, settings=status.FEW_PATHS_SETTINGS)
            return touched
        if edited:
            tree.git.run("checkout-index", "--force", "--index", "-z", "--stdin", stdin=joined(edited))
        if moving:
            workers = [f"checkout.workers={WORKERS}"]
            tree.git.run("read-tree", "-m", "-u", inspection.head, target, settings=workers)
    except VcsError:  # the full checkout gets past what is in the way, or explains it
        return None
    return touched


def check_out(tree: Tree, commit: str, remotes: Remotes, workers: int = WORKERS) -> None:
    """Make the index and the tracked files match `commit`. HEAD stays."""
    limits = remotes.checkout_limits()
    call = tree.git.start(
        "read-tree", "--reset", "-u", commit, settings=[f"checkout.workers={workers}"], **limits
    )
    try:
        call.output()
    except VcsError as error:
        if isinstance(error, TimedOut) and "timeout" in limits:
            raise TimedOut(
                f"this partial clone did not fetch and check out {commit[:12]} in {limits['timeout']:g} s "
                "(the limit is fetch_timeout)"
            ) from None
        if trees.open_way(tree.path, tree.git.fields("ls-files", "-z")):  # a holder left one read-only
            check_out(tree, commit, remotes, workers)
            return
        raise VcsError(f"cannot check out {commit[:12]}: {call.errors or error}") from None
    sparse.settle(tree)


def end_operations(tree: Tree, residue: list[str]) -> None:
    for name in residue:
        trees.remove(f"{tree.git_dir}/{name}")
    refs = queries.ref_names(tree.git, *history.PER_WORKTREE)
    refs += (name for name in PSEUDO_REFS if tree.git.resolve(name))
    tree.git.update_refs(f"delete {ref}" for ref in refs)
