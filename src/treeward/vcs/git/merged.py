"""Whether a commit is pushed to a remote, or merged into the base by ancestry or by content."""

from collections import Counter

from treeward.errors import VcsError
from treeward.vcs.git.command import Git, joined

MAX_COMMITS = 500  # of the base, among those that touch the same files
MAX_PATHS = 500
MAX_CANDIDATES = 5
_EVERY_CHANGE = ("-r", "--no-renames", "--ignore-submodules=none")
_DIFF = ("diff-tree", "--stdin", *_EVERY_CHANGE, "-p", "-U0", "--full-index", "--no-ext-diff")


def is_pushed_or_merged(git: Git, head: str, tips: list[str]) -> bool:
    """`tips` are the base's commits, local and remote."""
    if not git.run("rev-list", "-n", "1", head, "--not", "--remotes", "--") or is_merged(git, head, tips):
        return True
    if git.line("rev-parse", "--is-shallow-repository") == "true" and not any(
        git.succeeds("merge-base", head, tip) for tip in tips
    ):
        raise VcsError(
            "the shallow history is too short to tell if it is merged; try `git fetch --unshallow`"
        )
    return False


def is_merged(git: Git, head: str, tips: list[str]) -> bool:
    contained = not git.run("rev-list", "-n", "1", head, "--not", *tips, "--")
    return contained or any(_merged_by_content(git, head, tip) for tip in tips)


def _merged_by_content(git: Git, head: str, tip: str) -> bool:
    fork = git.line("merge-base", head, tip, ok=(0, 1))
    if fork in ("", tip):
        return False
    flags = (*_EVERY_CHANGE, "-z", "--name-only")
    paths = git.fields("diff-tree", *flags, fork, head)
    last_is_merge = bool(git.resolve(f"{head}^2"))
    # An empty commit leaves no trace by which to tell that it was merged.
    if not paths or not (last_is_merge or git.run("diff-tree", *flags, f"{head}^", head)):
        return False
    # A merge driver may keep one side and drop the other, which would pass for having merged it.
    drivers = git.fields("config", "-z", "--name-only", "--get-regexp", r"^merge\..*\.driver$", ok=(0, 1))
    if _holds(git, tip, head, last_is_merge, drivers):
        return True

    # The base may have edited the same lines since, so look for the commit that brought the work in.
    limit = ["--", *paths[:MAX_PATHS]]
    listing = ("--literal-pathspecs", "rev-list", "--no-merges", "--reverse")
    theirs = git.lines(*listing, f"{fork}..{tip}", *limit)[:MAX_COMMITS]
    their_patches = _patch_ids(git, theirs, limit)
    if not their_patches:
        return False
    ours = git.lines(*listing, f"{fork}..{head}", *limit)
    our_patches = _patch_ids(git, ours[-MAX_COMMITS:], limit)
    wanted = {patch for patch, _ in (*_patch_ids(git, [f"{head} {fork}"], limit), *our_patches[-1:])}
    candidates = [commit for patch, commit in their_patches if patch in wanted][:MAX_CANDIDATES]
    if any(_holds(git, commit, head, last_is_merge, drivers) for commit in candidates):
        return True
    # Picked one by one, with other edits between. That proves nothing for a merge, or for unseen paths.
    everything = git.lines("rev-list", f"{fork}..{head}")
    missing = Counter(patch for patch, _ in our_patches) - Counter(patch for patch, _ in their_patches)
    return len(paths) <= MAX_PATHS and len(our_patches) == len(everything) and not missing


def _holds(git: Git, commit: str, head: str, last_is_merge: bool, drivers: list[str]) -> bool:
    """Whether merging `head` into `commit` would change nothing."""
    tree = git.resolve(f"{commit}^{{tree}}")

    def changes_nothing(onto: str) -> bool:
        merge = ("merge-tree", "--write-tree", "--no-messages", onto, head)
        call = git.start(*merge, settings=[f"{driver}=false" for driver in drivers], ok=(0, 1))
        return call.output().strip() == tree.encode() and call.status == 0

    if not changes_nothing(commit):
        return False
    # A last commit that takes back part of the merged work passes that test, so it is also tried alone.
    return last_is_merge or changes_nothing(git.commit_tree(tree, "treeward: probe", f"{head}^"))


def _patch_ids(git: Git, commits: list[str], limit: list[str]) -> list[tuple[str, str]]:
    """(patch id, commit) for each. The ids heed white space, which can be all that a commit changes."""
    if not commits:
        return []
    patches = git.run("--literal-pathspecs", *_DIFF, *limit, stdin=joined(commits, "\n"))
    lines = git.lines("patch-id", "--verbatim", stdin=patches)
    return [(patch, commit) for patch, _, commit in (line.partition(" ") for line in lines)]
