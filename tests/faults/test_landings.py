"""Random histories of tasks, made with treeward in one clone and with plain git in another.

CI tries a few seeds, and `make soak` 5,000. A failure prints its steps.
"""

import os
import random
import re
import shutil
from pathlib import Path

import pytest

import treeward
from tests.faults.invariants import SOAK
from tests.faults.oracle import Branch, Oracle, attempt, git
from tests.support import make_repo
from tests.support.pool import land, snapshot

pytestmark = pytest.mark.slow

STEPS = 12
FOUND = (1093, 3277)  # each has shown a fault, in a history that has no sync
SEEDS = [range(first, first + 25) for first in range(0, 5000, 25)] if SOAK else [range(4), [4, 5, *FOUND]]
NAMES = ("a", "b", "c", "d")
FILES = ("flags", "flags", "flags", "more")
BLOCK = "-\n-\n-\nenabled: {}\n-\n-\n-\n"  # so that the patches of different changes are the same
WEIGHTS = {
    "start": 5,
    "commit": 4,
    "commit_on_main": 1,
    "merge_base_in": 1.5,
    "rebase_by_hand": 1.5,
    "sync": 8,
    "land": 6,
    "undo": 5,
    "revert": 2,
    "cherry_pick": 2,
    "squash_merge": 2,
    "force_push": 1,
    "rename": 1,
    "park": 1,
}


class History:
    """Each step returns False if it does not apply just now."""

    styles = ("rebase", "rebase", "squash", "merge")

    def __init__(self, place, seed, set_date):
        self.app, self.origin = place / "app", place / "origin.git"
        self.oracle, self.day = Oracle(place / "plain"), treeward.Tasks(self.app, place)
        self.random, self.set_date, self.number = random.Random(seed), set_date, 0
        self.weights = WEIGHTS | ({"sync": 0} if seed in FOUND else {})
        self.listed, self.undoing, self.undone = {}, None, {}

    def run(self):
        while self.number < STEPS:
            (step,) = self.random.choices(list(self.weights), list(self.weights.values()))
            self.set_date(self.number + 1)
            if getattr(self, step)() is not False:
                self.number += 1
                self.look()

    def say(self, *words):
        print(self.number, *words)

    def any_task(self):
        return self.random.choice(sorted(self.listed)) if self.listed else None

    def checkout(self, name):
        return self.listed[name].path or self.day.start(name)

    def base_tip(self, base):
        """The newer of the local branch and the remote's. No step lets them diverge."""
        if base == "main" and not git(self.app, "rev-list", "-n", "1", "origin/main..main"):
            return git(self.app, "rev-parse", "origin/main")
        return git(self.app, "rev-parse", base)

    def look(self):
        """What must hold after every step."""
        oracle = self.oracle
        assert self.base_tip("main") == oracle.tip("main"), "main differs from the oracle's"
        before, self.listed = self.listed, {task.name: task for task in self.day.list()}
        ended = [name for name in oracle.branches if name != "main" and name not in self.listed]
        for name in sorted(ended, key=self.depth):
            base = self.base_of(name, before)
            assert oracle.branches[name].made, f"{name} has ended before it has done any work"
            has_got = oracle.has_got(base, name, oracle.others(name, base)) or oracle.has_got(
                base, name, [base]
            )
            assert has_got, f"{name} has ended, and {base} never got its change"
            self.say("ended", name)
            self.undone[name] = task = oracle.hand_over(name, base)
            task.merged_at = oracle.tip(base)
        for name in sorted(self.listed, key=self.depth):
            task = self.listed[name]
            assert (task.error, task.base) == ("", self.base_of(name, self.listed))
            assert task.ahead == len(oracle.own(name, task.base)), f"{name} has other commits of its own"

    def depth(self, name):
        return 0 if name == "main" else 1 + self.depth(self.oracle.branches[name].base)

    def base_of(self, name, listed):
        """A task may move on from a parent that has been merged and has yet to end."""
        oracle, task = self.oracle, self.oracle.branches[name]
        base = task.base
        while base != "main" and (name not in self.listed or listed[name].base != base):
            parent = oracle.branches[base]
            above = self.base_of(base, listed)
            parent.was_merged |= bool(parent.made) and oracle.has_got(above, base, oracle.others(base, above))
            if name not in self.listed and oracle.has_got(base, name, oracle.others(name, base)):
                break
            assert parent.was_merged, f"{name} has left {base}, which was never merged"
            base, task.inherited = above, task.inherited | parent.had
        return base

    def start(self):
        free = [name for name in NAMES if name not in self.listed]
        if not free:
            return False
        name, other, oracle = self.random.choice(free), self.any_task(), self.oracle
        how = self.random.choice(["", "", "start", "base"]) if other else ""
        earlier = self.undone.pop(name, None)
        if self.undoing and self.undoing[0] == name:
            self.undoing = None
        if earlier and not earlier.base:  # its landing was undone, which brought its branch back
            self.say("take up", name)
            self.day.start(name, fetch=False)
            oracle.branches[name] = Branch("main", earlier.made, earlier.had, inherited=earlier.inherited)
            if git(self.app, "rev-parse", name) != oracle.tip(name):
                assert oracle.has_got("main", name, oracle.others(name, "main")), "its work was dropped"
                oracle.branches[name] = Branch("main")
                oracle.move(name, "main")
            return True
        if earlier and earlier.merged_at not in oracle.history(
            "main"
        ):  # its branch is rightly taken up again
            git(self.app, "branch", "--delete", "--force", name)
        self.say("start", name, how, how and other)
        path = self.day.start(name, fetch=False, **({how: other} if how else {}))
        oracle.branches[name] = Branch(other if how == "base" else "main")
        oracle.move(name, other if how else "main")
        assert git(path, "rev-parse", "HEAD") == oracle.tip(name), "it does not start afresh"
        if self.random.random() < 0.85:
            self.edit(name, path)
        return True

    def edit(self, name, path):
        file, block = self.random.choice(FILES), self.random.randrange(3)
        lines = Path(path, file).read_text().splitlines(keepends=True)
        flags = [number for number, line in enumerate(lines) if line != "-\n"]  # a merge may have dropped one
        old = lines[at := flags[block % len(flags)]]
        values = ("true", "true", "true", "false", "maybe")
        lines[at] = self.random.choice([new for each in values if (new := f"enabled: {each}\n") != old])
        self.say("commit in", name, file, block, lines[at].strip())

        def change(place):
            Path(place, file).write_text("".join(lines))
            git(place, "commit", "-qam", f"step {self.number}")

        self.in_both(name, path, change)

    def in_both(self, name, path, work):
        oracle = self.oracle
        known = set(oracle.history("--branches"))
        oracle.stand_on(name)
        work(path), work(oracle.path)
        assert git(path, "rev-parse", "HEAD") == oracle.tip("HEAD")
        oracle.move(name, "HEAD")
        oracle.branches[name].made.update(set(oracle.history(name)) - known)

    def commit(self):
        return bool(name := self.any_task()) and self.edit(name, self.checkout(name))

    def catch_up(self):
        git(self.app, "merge", "-q", "--ff-only", "origin/main")

    def commit_on_main(self):
        self.catch_up()
        self.edit("main", self.app)

    def by_hand(self, *command):
        if not (name := self.any_task()) or not self.listed[name].behind:
            return False
        self.say(*command, "in", name)
        tip = self.oracle.tip(self.listed[name].base)
        return self.in_both(name, self.checkout(name), lambda place: git(place, *command, tip))

    def merge_base_in(self):
        return self.by_hand(
            "merge", "-q", "-m", "take the base in", "-X", self.random.choice(["ours", "theirs"])
        )

    def rebase_by_hand(self):
        return self.by_hand("rebase", "-q", "--no-fork-point", "-X", "theirs")

    def sync(self):
        if not (name := self.any_task()) or not (self.listed[name].behind or self.random.random() < 0.1):
            return False
        oracle, listed = self.oracle, self.listed[name]
        base, head, path = listed.base, oracle.tip(name), listed.path
        own, known = oracle.own(name, base), set(oracle.history("--branches"))
        edit = self.uncommitted_edit(path) if path and self.random.random() < 0.5 else ""
        self.say("sync", name, "on", base, "with an edit" if edit else "")
        before = snapshot(Path(path)) if edit else None
        (synced,) = self.day.sync(name, fetch=False)
        self.say(synced)
        result = git(self.app, "rev-parse", name)
        if synced.outcome == "synced":
            assert result in self.syncs(name, base), f"git does not rebase {name} as {result}"
            oracle.move(name, result)
            oracle.branches[name].made.update(set(oracle.history(name)) - known)
        else:
            assert result == head and (not edit or snapshot(Path(path)) == before)
        if synced.outcome == "current":
            assert not oracle.history(base, "--not", name) and own == oracle.history(name, "--not", base)
        elif synced.outcome == "merged":
            assert oracle.branches[name].made and oracle.has_got(base, name, oracle.others(name, base))
        elif (
            synced.outcome == "conflict"
            and edit
            and synced.paths == ("more",)
            and None not in self.syncs(name, base)
            and not self.may_conflict(name, base, "rebase", own)
        ):
            rebased = [each for each in self.syncs(name, base) if not oracle.merged_tree(each, edit, [head])]
            assert rebased, "git carries the edit with no conflict"
        elif synced.outcome != "synced":
            self.check_refusal(name, base, "rebase", synced.reason, own)
        if edit:
            staged, expected = git(path, "write-tree"), oracle.merged_tree(result, edit, [head])
            git(path, "add", "more")
            assert git(path, "write-tree") == expected, "the edit has not come along"
            assert staged == (expected if self.number % 2 else oracle.tree(result))
            git(path, "reset", "-q", "--hard")
        return True

    def uncommitted_edit(self, path):
        """Returns the oracle's commit of it."""
        oracle = self.oracle
        oracle.stand_on(git(path, "rev-parse", "HEAD"))
        for place in (path, oracle.path):
            file = Path(place, "more")
            file.write_text(re.sub("enabled: .*", "enabled: later", file.read_text(), count=1))
        if self.number % 2:
            git(path, "add", "more")
        oracle.git("commit", "-qam", "uncommitted")
        return oracle.tip("HEAD")

    def syncs(self, name, base):
        """Each commit at which a sync may leave the task, and None for a conflict."""
        oracle = self.oracle
        allowed = list(oracle.rebases(name, base))
        if oracle.has_got(base, name, oracle.others(name, base)):
            allowed.append(oracle.tip(base))
        own, others = oracle.own(name, base), oracle.others(name, base)
        for count in range(2, len(own)) if None in allowed else ():
            if oracle.has_got(base, own[count - 1], others):
                allowed.append(oracle.pick(own[count:], base))
        if oracle.own(name, base, "--merges"):
            allowed += filter(None, [oracle.merge(base, name, f"Merge {base} into {name}")])
        return allowed

    def land(self):
        if not (name := self.any_task()):
            return False
        oracle, listed, style = self.oracle, self.listed[name], self.random.choice(self.styles)
        base, push = listed.base, listed.base == "main" and self.random.random() < 0.3
        self.say("land", name, "on", base, style, "and push" if push else "")
        onto, local, remote = (
            oracle.tip(base),
            git(self.app, "rev-parse", base),
            git(self.origin, "rev-parse", "main"),
        )
        own, message = oracle.own(name, base), f"landing {self.number}"
        foreseen = [each.paths for each in listed.conflicts if each.other == base]
        # Between tasks, `list` shows conflicts too, so only one with main is surely the base's.
        is_forecast = style == "rebase" and base == "main"
        try:
            landed = self.day.land(
                name, push=push, message=message, **({} if style == "rebase" else {style: True})
            )
        except treeward.WorkKept as refusal:
            self.say("refused:", refusal)
            now = git(self.app, "rev-parse", base, name).split(), git(self.origin, "rev-parse", "main")
            assert now == ([local, oracle.tip(name)], remote)
            self.check_refusal(name, base, style, str(refusal), own)
            assert not is_forecast or foreseen == ([refusal.paths] if refusal.paths else []), "list differs"
            return True
        self.say(landed)
        assert not (is_forecast and foreseen), "list showed a conflict"
        result = git(self.app, "rev-parse", base)
        if result != onto or not oracle.has_got(base, name, oracle.others(name, base)):
            taken = getattr(landed, "style", style)
            assert taken == style or len(own) > len(oracle.own(name, base, "--no-merges"))
            allowed = oracle.landings(name, base, taken, message)
            assert result in allowed, f"git does not land {name} as {result}, but as {allowed}"
        oracle.move(base, result)
        reported = (landed.base, landed.previous, landed.commit, landed.commits, landed.pushed)
        assert reported == (base, local, result, len(oracle.history(f"{onto}..{result}")), push)
        assert git(self.origin, "rev-parse", "main") == (result if push else remote)
        if base != "main":
            oracle.branches[base].made.update(oracle.history(f"{onto}..{result}"))
        task = oracle.hand_over(name, base)
        del self.listed[name]
        self.undone.pop(name, None)
        self.undoing = (
            (name, task, landed, onto) if base == "main" and landed.commits and landed.undo else None
        )
        return True

    def check_refusal(self, name, base, style, reason, own):
        oracle = self.oracle
        if "nothing to land" in reason:
            assert not own, f"{name} has commits of its own"
        elif "taken that back" in reason:
            assert oracle.alike(name, base), "the base never had that commit"
        else:
            assert "conflicts with" in reason
            assert self.may_conflict(name, base, style, own), f"git lands {name} with no conflict"

    def may_conflict(self, name, base, style, own):
        """A rebase that leaves out merge commits must also give what one merge of the whole would."""
        oracle = self.oracle
        allowed = oracle.landings(name, base, style, "message")
        if len(own) > len(oracle.own(name, base, "--no-merges")) and style != "squash":
            whole = oracle.merged_tree(base, name, oracle.others(name, base))
            allowed += [None for each in allowed if each and oracle.tree(each) != whole]
        return None in allowed

    def undo(self):
        if (
            not self.undoing
            or self.undoing[2].commit != self.oracle.tip("main")
            or self.undoing[0] in self.listed
        ):
            return False
        (name, task, landed, onto), self.undoing, oracle = self.undoing, None, self.oracle
        if not landed.pushed and git(self.origin, "rev-parse", "main") == landed.commit:
            return False
        self.say("undo", name)
        for command in landed.undo:
            git(".", *command[1:])
        if landed.pushed:
            assert git(self.app, "rev-parse", "main^{tree}") == oracle.tree(onto)
            oracle.stand_on("main")
            oracle.git(*landed.undo[-1][3:])
            return oracle.move("main", "HEAD")
        assert git(self.app, "rev-parse", name) == oracle.tip(name)
        oracle.move("main", onto)
        self.undone[name], task.base = task, ""
        return True

    def on_main(self, *command):
        """Run it on main in both clones, unless it conflicts or changes nothing."""
        self.oracle.stand_on("main")
        if attempt(self.oracle.path, *command).returncode:
            attempt(self.oracle.path, command[0], "--abort")
            return False
        self.say(*command)
        self.catch_up()
        git(self.app, *command)
        return self.oracle.move("main", "HEAD")

    def revert(self):
        commits = self.oracle.history("--no-merges", "main")[2:][-2:]
        return bool(commits) and self.on_main("revert", "--no-edit", self.random.choice(commits))

    def cherry_pick(self):
        name = self.any_task()
        own = self.oracle.own(name, self.listed[name].base, "--no-merges") if name else []
        if not own or self.on_main("cherry-pick", "-x", self.random.choice(own)) is False:
            return False
        return self.random.random() < 0.5 or self.on_main("revert", "--no-edit", "HEAD")

    def squash_merge(self):
        """As a forge does it, on the remote."""
        oracle, name = self.oracle, self.any_task()
        if not name or self.listed[name].base != "main" or not self.listed[name].ahead:
            return False
        result = oracle.squash(name, "main", f"request {self.number}")
        if result in (None, oracle.tip("main")):
            return False
        self.say("squash-merge", name)
        oracle.git("push", "-q", self.origin, f"{result}:refs/heads/main")
        git(self.app, "fetch", "-q")
        return oracle.move("main", result)

    def force_push(self):
        oracle = self.oracle
        if len(oracle.history("--first-parent", "main")) < 3:
            return False
        self.say("force-push")
        oracle.move("main", "main^")
        git(self.app, "reset", "-q", "--hard", oracle.tip("main"))
        git(self.app, "push", "-q", "--force", "origin", "main")
        return True

    def rename(self):
        oracle, name = self.oracle, self.any_task()
        free = [each for each in NAMES if attempt(self.app, "rev-parse", "--verify", each).returncode]
        if not (name and free):
            return False
        self.say("rename", name, new := self.random.choice(free))
        self.day.rename(name, new)
        oracle.git("branch", "-M", name, new)
        oracle.branches[new], self.listed[new] = oracle.branches.pop(name), self.listed.pop(name)
        self.undoing = None
        for task in oracle.branches.values():
            task.base = new if task.base == name else task.base
        return True

    def park(self):
        if not (name := self.any_task()) or not self.listed[name].path:
            return False
        self.say("park", name)
        return self.day.park(name)


@pytest.fixture
def histories(home, monkeypatch):
    """Gives a function that runs one seed, in clones of its own."""

    def set_date(number):
        for role in ("AUTHOR", "COMMITTER"):
            monkeypatch.setenv(f"GIT_{role}_DATE", f"{1_600_000_000 + number} +0000")

    set_date(0)
    monkeypatch.setenv("LC_ALL", "C")  # with which git starts sooner
    place, saved = home.parent / "history", home.parent / "saved"
    land(make_repo(place / "app"), dict.fromkeys(FILES, BLOCK.format("false") * 3))
    git(place, "clone", "-q", "origin.git", "plain")
    for hooks in place.glob("**/hooks"):
        shutil.rmtree(hooks)
    os.rename(place, saved)

    def run(seed, kind=History):
        print("seed", seed)
        shutil.copytree(saved, place)
        kind(place, seed, set_date).run()
        shutil.rmtree(place)

    return run


@pytest.mark.timeout(900)
@pytest.mark.parametrize("seeds", SEEDS, ids=lambda seeds: f"from-{seeds[0]}")
def test_tasks_land_and_end_as_git_says(histories, seeds, record_property):
    for seed in seeds:
        histories(seed)
    record_property("histories", len(seeds))
