"""Random histories of a pool, over real repositories."""

import itertools
import shutil

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.faults.invariants import SOAK, assert_in_order, assert_nothing_lost
from tests.support import commit, git, make_repo, treeward, write
from tests.support.pool import Holder, assert_clean, land, rescues, snapshot, statuses
from tests.tasks.support import start, tasks

pytestmark = pytest.mark.slow

PICK = st.integers(0, 100)
FILES = st.sampled_from(["README", "src/app.py", "note", "new/deep/note", "small.log"])


class History(RuleBasedStateMachine):
    def __init__(self, home, spawn, monkeypatch):
        super().__init__()
        for old in (home / ".treeward", home.parent / "world"):
            shutil.rmtree(old, ignore_errors=True)
        self.home, self.spawn = home, spawn
        self.repo = make_repo(home.parent / "world/app")
        monkeypatch.chdir(self.repo)
        self.holders = []
        self.tokens = (f"work: {number}\n" for number in itertools.count())
        self.pending = {}  # what a live holder has written, and may yet overwrite
        self.settled = set()
        self.tasks = {}  # each one's files, by its name
        self.lease(False)
        self.work_in_task(0, "README", True)

    def pick(self, number):
        return self.holders[number % len(self.holders)]

    def let_go(self, holder):
        self.holders.remove(holder)
        holder.die()
        for key in [key for key in self.pending if key[0] == holder.path]:
            self.settled.add(self.pending.pop(key))

    @precondition(lambda self: len(self.holders) < 3)
    @rule(branch=st.booleans())
    def lease(self, branch):
        taken = {each["path"] for each in statuses() if each["status"] != "available"}
        holder = Holder(self.spawn, *(["-b", f"task-{next(self.tokens)[6:-1]}"] if branch else []))
        assert str(holder.path) not in taken
        assert git(holder.path, "status", "--porcelain") == ""
        if not branch:
            assert_clean(holder.path, git(self.repo, "rev-parse", "main"))
        self.holders.append(holder)

    @precondition(lambda self: self.holders)
    @rule(number=PICK, name=FILES, stage=st.booleans())
    def edit(self, number, name, stage):
        path, token = self.pick(number).path, next(self.tokens)
        # An ignored file stays in a reused slot, where the next holder may overwrite it.
        name = name.replace("small", token[6:-1])
        write(path, {name: token})
        self.pending[path, name, "file"] = token
        if stage:
            git(path, "add", "-f", name)
            self.pending[path, name, "index"] = token

    @precondition(lambda self: self.holders)
    @rule(number=PICK, then=st.sampled_from(["keep", "push", "squash"]))
    def commit(self, number, then):
        path, token = self.pick(number).path, next(self.tokens)
        made = commit(path, {f"commit-{token[6:-1]}": token})
        self.settled.add(token)
        if then == "push":
            git(path, "push", "-q", "origin", f"HEAD:refs/heads/pushed-{made}")
        elif then == "squash":
            git(self.repo, "merge", "-q", "--squash", "-X", "theirs", made)
            land(self.repo, {"README": f"after {made}\n"})

    @precondition(lambda self: self.holders)
    @rule(number=PICK)
    def kill_holder(self, number):
        self.let_go(self.pick(number))

    @precondition(lambda self: self.holders)
    @rule(
        number=PICK,
        how=st.sampled_from(["return --force", "destroy --yes --include-leased --include-unlanded"]),
    )
    def give_up(self, number, how):
        holder = self.pick(number)
        treeward(*how.split(), holder.path)
        self.let_go(holder)

    @rule(number=PICK, name=FILES, commits=st.booleans())
    def work_in_task(self, number, name, commits):
        task, token = f"named-{number % 2}", next(self.tokens)
        # A name whose task was returned still has its branch, and the files that were committed there.
        path, own = start(task), self.tasks.setdefault(task, {})
        assert {each: (path / each).read_text() for each in own} == own
        own[name] = token
        (commit if commits else write)(path, {name: token})

    def pick_task(self, number):
        return sorted(self.tasks)[number % len(self.tasks)]

    @precondition(lambda self: self.tasks)
    @rule(number=PICK, comes_back=st.booleans())
    def park(self, number, comes_back):
        before = snapshot(start(task := self.pick_task(number)))
        treeward("park", task)
        assert not comes_back or snapshot(start(task)) == before

    @precondition(lambda self: self.tasks)
    @rule(number=PICK, flags=st.sampled_from([(), ("-m", "x"), ("--squash", "-m", "x", "--push")]))
    def land_task(self, number, flags):
        path = start(task := self.pick_task(number))
        before = snapshot(path), git(self.repo, "rev-parse", "main")
        result = treeward("land", task, *flags, status=None)
        if result.returncode:
            assert result.returncode == 3, result.stderr
            assert (snapshot(path), git(self.repo, "rev-parse", "main")) == before
        else:
            self.settled.update(self.tasks.pop(task).values())

    @rule(
        how=st.sampled_from(["prune --yes", "prune --return --yes", "return --all", "destroy . --all --yes"])
    )
    def tidy(self, how):
        assert treeward(*how.split(), status=None).returncode in (0, 3)
        for task in set(self.tasks).difference(tasks()) if how == "return --all" else ():
            self.settled.update(self.tasks.pop(task).values())

    @rule(number=PICK)
    def restore(self, number):
        if saved := rescues():
            path = treeward("rescue", "restore", saved[number % len(saved)]["id"]).stdout.strip()
            assert path not in {str(holder.path) for holder in self.holders}
            treeward("return", "--force", path)

    @invariant()
    def nothing_is_lost_or_taken(self):
        listed = statuses()
        assert_in_order(self.repo, self.home, listed)
        assert {holder.lease["lease_id"] for holder in self.holders} <= {each["lease_id"] for each in listed}
        for (path, name, place), token in self.pending.items():
            assert place != "file" or (path / name).read_text() == token
        git(self.repo, "reflog", "expire", "--expire=now", "--all")
        assert set(self.tasks) <= set(tasks())
        in_tasks = (token for own in self.tasks.values() for token in own.values())
        assert_nothing_lost(self.repo, self.home, [*self.settled, *in_tasks])

    def teardown(self):
        for holder in self.holders:
            holder.die()


@pytest.mark.timeout(3600 if SOAK else 300)
def test_any_history_keeps_the_promises(home, spawn, monkeypatch):
    limits = settings(
        max_examples=40 if SOAK else 3,
        stateful_step_count=25 if SOAK else 12,
        derandomize=not SOAK,
        database=None,
        deadline=None,
        phases=["generate"],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: History(home, spawn, monkeypatch), settings=limits)
