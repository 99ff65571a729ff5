"""Every file that a task writes stays with that task or can be restored, and no other task sees it.

Each write has a mark of its own. CI tries a few seeds, and `make soak` 200. A failure prints its steps.
"""

import os
import random
import re
from pathlib import Path

import pytest

import treeward as api
from tests.faults.invariants import SOAK
from tests.support import commit, git, make_repo, treeward, write
from tests.support.pool import configure_user, land, rescues

pytestmark = pytest.mark.slow

STEPS = 14
PLACES = (
    *("README", "new", "notes/new"),  # tracked, and new
    *(".env", "seeded.log", "data.log/rows", ".envrc.d/secrets.sh"),  # ignored
    *("dist/.env", "dist/app.js", "out/results.csv", ".cache/token", "build/notes"),  # in output
    *("node_modules/dep/index.js", "node_modules/extra/index.js", "dev.db"),  # in a step's outputs
    *("lib/README", "lib/new", "lib/a.log"),  # in a submodule
)
BUILD = "rm -rf dist; mkdir -p dist build; cp lock dist/app.js; cp lock build/app.o"
SETTINGS = f"""
max_trees = 4
[hooks]
post_create = ["echo example > .env", "echo port >> seeded.log", "{BUILD}"]
task_start = ["echo started >> data.db"]
task_end = ["echo $TREEWARD_TASK_ID >> ~/ended"]
pre_return = ["[ ! -e ~/parking ] || rm -rf .cache data.log"]
pre_land = ["{BUILD}", "echo test | tee dev.db .env; rm -rf out",
  "cmp lock node_modules/dep/index.js", "false"]
[[prepare]]
run = "git submodule update --init --quiet"
inputs = [".gitmodules"]
outputs = []
[[prepare]]
run = "mkdir -p node_modules/dep; cp lock node_modules/dep/index.js; echo fresh > dev.db"
inputs = ["lock"]
outputs = ["node_modules", "dev.db"]
"""
IGNORED = "*.log *.db .env .envrc.d dist out build .cache node_modules"


def marks_in(directory):
    found = (Path(place, name) for place, _, names in os.walk(directory) for name in names)
    texts = (path.read_text(errors="replace") for path in found if path.is_file())
    return {mark for text in texts for mark in re.findall(r"mark-\d+\.", text)}


class History:
    def __init__(self, repo, home, seed):
        self.repo, self.home, self.random = repo, home, random.Random(seed)
        self.day = api.Tasks(repo)
        self.living = {}  # each task's marks, by their places
        self.ended = set()
        self.count = 0

    def number(self):
        self.count += 1
        return self.count

    def open(self, name):
        path, own = Path(self.day.start(name)), self.living.setdefault(name, {})
        assert {place: (path / place).read_text() for place in own} == own
        assert marks_in(path) == set(own.values())
        return path

    def work(self, name):
        name = name if name in self.living and self.random.random() < 0.6 else f"task-{self.number()}"
        if name not in self.living and len(self.living) == 3:
            self.end(min(self.living))
        path = self.open(name)
        marks = {place: f"mark-{self.number()}." for place in self.random.sample(PLACES, 7)}
        write(path, marks)
        self.living[name] |= marks

    def park(self, name):
        write(self.home, {"parking": ""})
        self.day.park(name)
        (self.home / "parking").unlink()

    def fail_to_land(self, name):
        path = self.open(name)
        commit(path, {name: str(self.number())})
        with pytest.raises(api.WorkKept) as refusal:
            # Work in a submodule would have it refused before its checks.
            aside = {
                place: mark for place, mark in self.living[name].items() if place in ("lib/README", "lib/new")
            }
            git(path / "lib", "stash", "--quiet", "--include-untracked")
            self.day.land(name, message="Work")
        if aside:
            git(path / "lib", "stash", "pop", "--quiet")
        assert str(refusal.value).count("failed with status 1: false")

    def end(self, name):
        treeward("return", "--force", name)
        self.ended.update(self.living.pop(name).values())

    def move_main(self, name):
        land(self.repo, {"lock": str(self.number())})

    def lease(self, name):
        path = treeward("get", "--lease").stdout.strip()
        assert marks_in(path) == set()
        treeward("return", path)

    def prune(self, name):
        treeward("prune", "--yes")

    def run(self):
        weights = {"work": 5, "park": 4, "fail_to_land": 2, "end": 1, "move_main": 1, "lease": 1, "prune": 1}
        for _ in range(STEPS):
            (step,) = self.random.choices(list(weights), list(weights.values())) if self.living else ["work"]
            name = self.random.choice(sorted(self.living) or [""])
            print(step, name)
            getattr(self, step)(name)
        for name in sorted(self.living):
            self.open(name)
            self.end(name)
        treeward("prune", "--yes")
        restored = set()
        configure_user(self.home, SETTINGS.replace("pre_return", "pre_destroy"))
        for entry in rescues("--all"):
            if marks_in(entry["directory"]) - restored:
                path = treeward("rescue", "restore", entry["id"]).stdout.strip()
                restored |= marks_in(path)
                treeward("return", "--force", path)
        assert self.ended - restored == set()
        ends = (self.home / "ended").read_text().split()
        assert len(ends) == len(set(ends)) == len(git(self.repo, "branch", "--list", "task-*").splitlines())


@pytest.mark.timeout(600)
@pytest.mark.parametrize("seed", range(200 if SOAK else 2))
def test_each_mark_stays_with_its_task_or_can_be_restored(repo, home, seed, record_property):
    git(repo, "submodule", "add", "-q", make_repo(repo.parent / "library", origin=None), "lib")
    files = {"package.json": "{}", "lock": "first", ".worktreeinclude": "seeded.log\n", ".envrc": ""}
    land(repo, {**files, ".gitignore": IGNORED.replace(" ", "\n")})
    write(repo, {"seeded.log": "seed\n"})
    configure_user(home, SETTINGS)
    History(repo, home, seed).run()
    record_property("histories", 1)
