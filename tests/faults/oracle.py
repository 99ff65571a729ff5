"""A plain clone in which a history is made with ordinary git commands, to say what treeward should have done.

Each step has a date of its own, so a commit that is made alike in both clones has the same id in both.
"""

import subprocess
from dataclasses import dataclass, field
from itertools import combinations


def attempt(place, *arguments):
    return subprocess.run(["git", "-C", place, *arguments], capture_output=True, text=True)


def git(place, *arguments):
    result = attempt(place, *arguments)
    assert result.returncode == 0, f"git {arguments}: {result.stdout}{result.stderr}"
    return result.stdout.strip()


@dataclass
class Branch:
    """What a person who had watched every step would know of a branch."""

    base: str = ""
    made: set = field(default_factory=set)  # the commits that were made on it
    had: set = field(default_factory=set)  # every commit that it has had
    received: set = field(default_factory=set)  # what it and each task had when that task landed on it
    inherited: set = field(default_factory=set)  # what its earlier bases had
    was_merged: bool = False
    merged_at: str = ""  # the base's commit when it ended by itself


class Oracle:
    def __init__(self, path):
        self.path = path
        self.branches = {"main": Branch()}
        self.git("switch", "-q", "--detach")
        self.watch("main")

    def git(self, *arguments):
        return git(self.path, *arguments)

    def tip(self, name):
        return self.git("rev-parse", name)

    def tree(self, name):
        return self.tip(f"{name}^{{tree}}")

    def history(self, *revisions):
        return self.git("rev-list", "--topo-order", "--reverse", *revisions, "--").split()

    def watch(self, name):
        self.branches[name].had.update(self.history(name))

    def move(self, name, commit):
        self.git("branch", "--force", name, commit)
        self.watch(name)

    def stand_on(self, commit):
        self.git("switch", "-q", "--detach", commit)

    def others(self, name, base):
        """The newest of the task's commits that are not its own."""
        task, under = self.branches[name], self.branches[base]
        foreign = (under.had | under.received | task.inherited) - task.made
        found = [each for each in self.history(name) if each in foreign]
        return self.git(
            "merge-base", "--independent", *found, *self.git("merge-base", "-a", name, base).split()
        ).split()

    def own(self, name, base, *flags):
        return self.history(*flags, name, "--not", base, *self.others(name, base))

    def merged_tree(self, onto, head, others):
        """The tree that merging just what follows `others` gives, or None if that conflicts."""
        if self.history(*others, "--not", onto):
            parents = [word for each in (onto, *others) for word in ("-p", each)]
            onto = self.git("commit-tree", "-m", "without their content", *parents, f"{onto}^{{tree}}")
            # The base's own history must not offer a nearer point to compare with.
            if len(self.git("merge-base", "-a", onto, head).split()) > len(others):
                onto = self.git("commit-tree", "-m", "alone", *parents[2:], f"{onto}^{{tree}}")
        merge = attempt(self.path, "merge-tree", "--write-tree", onto, head)
        return merge.stdout.strip() if merge.returncode == 0 else None

    def has_got(self, base, head, others):
        """Whether the base has had that change, and would not simply take it again."""
        if not self.history(head, "--not", base):
            return True
        now = self.merged_tree(base, head, others)
        if now and not self.is_misaligned(base, now):
            return now == self.tree(base)
        earlier = self.history("--first-parent", base)
        return any(self.merged_tree(each, head, others) == self.tree(each) for each in earlier)

    def is_misaligned(self, base, tree):
        """No step adds or removes a line. git's merge does, when it takes one block for another."""
        rows = map(str.split, self.git("diff", "--numstat", base, tree).splitlines())
        return any(added != removed for added, removed, _ in rows)

    def rebases(self, name, base):
        """Each commit that a rebase may give, or None for a conflict. It may drop what the base has got."""
        own = self.own(name, base, "--no-merges")
        got = [each for each in self.alike(name, base) if self.has_got(base, each, [f"{each}^"])]
        leading = next(
            (number for number, each in enumerate(own) if each not in self.alike(name, base)), len(own)
        )
        if leading > 1 and self.has_got(base, own[leading - 1], self.others(name, base)):
            got = list(dict.fromkeys([*own[:leading], *got]))
        for size in range(len(got) + 1):
            for dropped in combinations(got, size):
                yield self.pick([each for each in own if each not in dropped], base)

    def alike(self, name, base):
        own = self.own(name, base, "--no-merges")
        return [
            line[2:]
            for line in self.git("cherry", base, name).splitlines()
            if line[0] == "-" and line[2:] in own
        ]

    def pick(self, commits, onto):
        self.stand_on(onto)
        for commit in commits:
            if attempt(self.path, "cherry-pick", "--ff", "--allow-empty", commit).returncode:
                conflicts = self.git("ls-files", "--unmerged")
                self.git("cherry-pick", "--abort" if conflicts else "--skip")
                if conflicts:
                    return None
        return self.tip("HEAD")

    def squash(self, name, base, message):
        tree = self.merged_tree(base, name, self.others(name, base))
        if tree in (None, self.tree(base)):
            return tree and self.tip(base)
        self.stand_on(base)
        self.git("restore", "--staged", "--worktree", f"--source={tree}", ".")
        first = (self.own(name, base, "--no-merges") or [name])[0]
        self.git("commit", "-qm", message, f"--date={self.git('log', '-1', '--format=%aI', first)}")
        return self.tip("HEAD")

    def merge(self, head, base, message):
        self.stand_on(base)
        if attempt(self.path, "merge", "--no-ff", "-m", message, head).returncode:
            self.git("merge", "--abort")
            return None
        return self.tip("HEAD")

    def landings(self, name, base, style, message):
        """Each commit at which the base may end, and None if the landing may be refused for a conflict."""
        if style == "squash":
            return [self.squash(name, base, message)]
        if style == "merge" and not self.history(*self.others(name, base), "--not", base):
            return [self.merge(name, base, message)]
        rebased = list(self.rebases(name, base))
        return [each and self.merge(each, base, message) for each in rebased] if style == "merge" else rebased

    def hand_over(self, name, base):
        """The task has landed or been merged, so its children stand on its base."""
        task, under = self.branches.pop(name), self.branches[base]
        under.received |= task.received | set(self.history(name, base))
        for child in self.branches.values():
            if child.base == name:
                child.base, child.inherited = base, child.inherited | task.had | task.received
        return task
