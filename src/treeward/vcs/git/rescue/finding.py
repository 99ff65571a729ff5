"""Finding what only one working tree has, and a reset or a removal would destroy."""

import os
from collections.abc import Iterable

from treeward import files, text
from treeward.errors import VcsError
from treeward.vcs import markers, trees
from treeward.vcs.git import queries, submodules
from treeward.vcs.git.command import Git
from treeward.vcs.git.remotes import Remotes
from treeward.vcs.git.rescue import history, saved_state
from treeward.vcs.git.rescue.saved_state import Part
from treeward.vcs.git.state import status, twins
from treeward.vcs.git.state.status import Detail
from treeward.vcs.git.state.tree import BlindSpots, Tree
from treeward.vcs.protocol import Inspection, Salvage


def plan(inspection: Inspection, target: str | None, known: str, remotes: Remotes) -> Salvage:
    survey = _Survey(inspection.detail.tree, remotes, removal=target is None)
    survey.add_tree(inspection, Part("", "", "", [], target=target or ""), known)
    survey.add_nested_worktrees()
    commits = dict.fromkeys(commit for part in survey.parts for commit in part.commits)
    return Salvage(
        trees.outermost(survey.paths),
        list(commits),
        sum(len(part.staged) for part in survey.parts),
        sum(len(part.deleted) for part in survey.parts),
        saved_state.dump(survey.named_parts()),
    )


class _Survey:
    def __init__(self, root: Tree, remotes: Remotes, *, removal: bool) -> None:
        self.paths: list[str] = []
        self.parts: list[Part] = []
        self._root = root
        self._remotes = remotes
        self._removal = removal
        self._touched: list[str] = []  # the repositories of submodules that hold something of the holder's

    def named_parts(self) -> list[Part]:
        """The parts, with `copy` set for each submodule that holds work, itself or in a nested one."""

        def is_needed(part: Part) -> bool:
            if not part.module and any(files.within(part.path, path) for path in self.paths):
                return False  # its repository is among the files that are saved
            place = part.git_dir if part.module else os.path.dirname(part.git_dir)
            return any(files.within(git_dir, place) for git_dir in self._touched)

        return [
            part._replace(copy=f"submodule-{number}.git") if number and is_needed(part) else part
            for number, part in enumerate(self.parts)
        ]

    def add_tree(self, inspection: Inspection, part: Part, known: str) -> None:
        """`part` says where the tree is, and where it is to go."""
        detail: Detail = inspection.detail
        tree = detail.tree
        changes = [change for change in detail.changes if change.path not in detail.submodules]
        present = {change.path for change in changes if trees.exists(tree.path, change.path)}
        # git calls a file deleted when a directory has taken its place.
        deleted = [change.path for change in changes if change.path not in present or change.unstaged == "D"]
        edited = present if tree.heeds_case else twins.one_of_each(tree.path, present)
        paths = [*edited, *_own_loose_paths(inspection)]
        if not part.target:
            paths += _inside_gitlinks(detail)
        elif part.target != inspection.head or changes:
            paths += _overwritten(self._remotes.bounded(tree.git), inspection, part.target, deleted)
        merge = {name: files.read_bytes(f"{tree.git_dir}/{name}") for name in saved_state.MERGE_FILES}
        part = part._replace(
            git_dir=tree.git_dir,
            head=inspection.head,
            branch=inspection.branch,
            staged={change.path: change.entries for change in detail.changes if change.staged != "."},
            intended=[change.path for change in changes if change.unstaged == "A"],
            deleted=deleted,
            flagged=detail.flagged,
            merge={name: os.fsdecode(content) for name, content in merge.items() if content},
        )
        part = self._with_commits(tree, part, known, unfinished=bool(detail.residue))
        self.paths += (saved_state.join(part.path, path) for path in paths)
        self.parts.append(part)
        if part.path and (paths or part.commits or part.staged or deleted or part.head != known):
            self._touched.append(tree.git_dir)
        for path, inner in detail.submodules.items():
            self._add_submodule(tree, part, path, inner, known)
        in_use = [inner.detail.tree.git_dir for inner in detail.submodules.values()]
        for git_dir in submodules.dormant(tree.git_dir, in_use):
            try:
                self._add_dormant(git_dir, part)
            except VcsError as error:
                raise VcsError(
                    f"cannot tell what the unused submodule repository {text.short_path(git_dir)} holds; "
                    f"mend it or move it away: {error}"
                ) from None

    def add_nested_worktrees(self) -> None:
        """A worktree made inside the slot keeps its HEAD in the shared store, which git will prune."""
        heads = []
        going = [self._root.path] if self._removal else [f"{self._root.path}/{path}" for path in self.paths]
        if not going:
            return
        for name, place in markers.linked_checkouts(self._remotes.store).items():
            if place != self._root.path and any(files.within(place, path) for path in going):
                heads.append(self._root.git.resolve(f"worktrees/{name}/HEAD"))
        commits = history.unreached(self._root.git, list(filter(None, heads)), history.KEEPERS)
        self.parts[0] = self.parts[0]._replace(commits=[*self.parts[0].commits, *commits])

    def _with_commits(self, tree: Tree, part: Part, known: str, *, unfinished: bool) -> Part:
        inner = tree.git_dir != self._root.git_dir
        log = history.log(tree.git, "HEAD") if part.head and not history.is_log_empty(tree) else []
        made_here = history.made_here(log)
        if inner and known != part.target and known in made_here:
            known = ""  # the base pins a commit that its author never pushed
        shared = None if inner else Git(self._remotes.store, self._remotes.store)
        left = history.left_behind(log) if part.head else history.left_by_unborn(tree.git, shared)
        left = [commit for commit in left if commit != known]
        held = history.held_by_operations(tree, unfinished=unfinished, removal=not part.target)
        # A submodule's log goes with its repository, and is all that keeps what was amended or reset away.
        held += sorted(made_here) if inner and not part.target else []
        tips = [tip for tip in (part.head, *left, *held) if tip not in ("", known)]
        keepers = history.SUBMODULE_KEEPERS if inner else history.KEEPERS
        part = part._replace(commits=history.unreached(tree.git, tips, keepers), left_behind=left)
        return submodules.with_private_refs(part, known, made_here) if inner else part

    def _add_submodule(self, tree: Tree, outer: Part, path: str, inspection: Inspection, known: str) -> None:
        inner: Tree = inspection.detail.tree
        place, pin = saved_state.join(outer.path, path), submodules.pin(tree, outer.target, path)
        embedded = inner.git_dir == f"{inner.path}/.git"
        if pin:
            self._remotes.obtain_pin(
                inner.git, pin, place, os.path.relpath(inner.git_dir, self._root.git_dir)
            )
        elif embedded:
            self.paths.append(place)
        elif not self._removal:  # the target has no such submodule, so its directory goes
            going = (*inspection.ignored, *unlisted_paths(inspection))
            self.paths += (f"{place}/{name}" for name in going)
        module = "" if embedded else os.path.relpath(inner.git_dir, tree.git_dir)
        part = Part(place, "", "", [], target=pin, outer=outer.path, module=module)
        self.add_tree(inspection, part, submodules.pin(tree, known, path))

    def _add_dormant(self, git_dir: str, outer: Part) -> None:
        """A submodule that was removed or deinitialised, or whose files are now merely untracked."""
        work_tree = submodules.work_tree_of(git_dir)
        # Ask the registration, because the root's path is a stand-in if the slot's directory is gone.
        slot = os.path.dirname(markers.read_path(f"{self._root.git_dir}/gitdir"))
        path = os.path.relpath(work_tree, slot) if work_tree and files.within(work_tree, slot) else ""
        if work_tree and outer.target and not any(files.within(path, saved) for saved in self.paths):
            return  # its files are ignored and stay, so it must too
        tree = Tree(git_dir, git_dir)
        module = os.path.relpath(git_dir, outer.git_dir)
        part = Part(
            path, git_dir, tree.git.resolve("HEAD"), [], outer=outer.path, module=module, dormant=True
        )
        if part.head and os.path.exists(f"{git_dir}/index"):
            staged = tree.git.fields("diff-index", "--cached", "--name-only", "-z", part.head, "--")
            part = part._replace(staged={name: [] for name in staged})  # the copy's index has their content
        part = self._with_commits(tree, part, "", unfinished=bool(tree.residue()))
        self.parts.append(part)
        if path or part.commits or part.staged:
            self._touched.append(git_dir)


def loose_paths(inspection: Inspection) -> list[str]:
    if not inspection.untracked:
        return []
    paths = _own_loose_paths(inspection)
    for path, submodule in inspection.detail.submodules.items():
        paths += (f"{path}/{name}" for name in loose_paths(submodule))
    return paths


def _own_loose_paths(inspection: Inspection) -> list[str]:
    """Less those in submodules."""
    detail: Detail = inspection.detail
    if not inspection.untracked:
        return []
    inner = tuple(f"{path}/" for path in detail.submodules)
    paths = [path for path in inspection.untracked if not path.startswith(inner)]
    folders = tuple(path for path in paths if path.endswith("/"))
    if any(path.startswith(folders) for path in inspection.ignored):  # such a folder cannot move whole
        report = status.full_report(detail.tree)
        paths = trees.cover(paths, report.untracked, report.ignored)
    return paths


def unlisted_paths(inspection: Inspection) -> list[str]:
    """git passes over anything called `.git` in a tracked folder, and all that is inside a gitlink."""
    detail: Detail = inspection.detail
    tree = detail.tree
    spots = detail.blind_spots
    if spots is None:
        spots = tree.blind_spots(inspection.head) if inspection.head else BlindSpots([], [])
    folders = {
        *spots.with_git,
        *(parent for change in detail.changes for parent in trees.parents(change.path)),
    }
    paths = [f"{folder}/.git" for folder in folders if os.access(f"{tree.path}/{folder}/.git", os.F_OK)]
    paths += _contents(tree, (path for path in spots.gitlinks if path not in detail.submodules))
    for path, inner in detail.submodules.items():
        paths += (f"{path}/{name}" for name in unlisted_paths(inner))
    return [path for path in paths if trees.exists(tree.path, path) and path not in inspection.untracked]


def _contents(tree: Tree, folders: Iterable[str]) -> list[str]:
    present = (path for path in folders if trees.is_directory(tree.path, path))
    return [f"{path}/{name}" for path in present for name in os.listdir(f"{tree.path}/{path}")]


def _inside_gitlinks(detail: Detail) -> list[str]:
    """git never looks inside a gitlink, and with no `.gitmodules` neither does an inspection."""
    return _contents(detail.tree, (path for path in detail.tree.gitlinks() if path not in detail.submodules))


def _overwritten(git: Git, inspection: Inspection, target: str, deleted: list[str]) -> list[str]:
    """The files, ignored ones above all, that stand where the reset will write."""
    detail: Detail = inspection.detail
    tree = detail.tree
    if inspection.head and detail.index_is_heads and not detail.flagged:  # which saves reading the index
        letters = tree.differences(target, inspection.head, git)
    else:
        letters = queries.staged_differences(git, target)
    arriving = [path for path, letter in letters.items() if letter in "DT" and path not in detail.submodules]
    blocking = trees.in_the_way(tree.path, [*arriving, *deleted])
    inner = tuple(f"{path}/" for path in detail.submodules)
    loose = [path for path in blocking if letters.get(path, "D") == "D" and not path.startswith(inner)]
    # A file that is tracked under another spelling is saved under that one, if it has changed.
    tracked = {} if tree.heeds_case else twins.among(git, tree.path, loose)
    return [path for path in loose if path not in tracked]
