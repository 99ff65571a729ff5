"""Output leaves with its holder. It is set aside without a word, and expires."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from tests.pool.steps.support import INSTALL, installed, runs, set_up, step
from tests.support import git, make_repo, treeward, write
from tests.support.pool import (
    configure,
    configure_user,
    files_set_aside,
    get,
    land,
    rescued_files,
    rescues,
    statuses,
)

BUILT = {"dist/.env": "secret", "dist/app.js": "built", "out/results.csv": "1"}


@pytest.fixture
def project(repo):
    land(repo, {"package.json": "{}", ".gitignore": "dist/\nout/\n*.tsbuildinfo\n"})
    return repo


def in_slot(path):
    return git(path, "ls-files", "--others").splitlines()


@pytest.mark.parametrize("ending", ["return 1", "destroy 1 --yes --include-leased"])
def test_it_is_set_aside_quietly_and_can_be_restored(project, ending):
    write(get(), {**BUILT, "dist/addon.o": "cache"})
    assert "escue" not in treeward(*ending.split()).stderr
    assert (rescues(), files_set_aside()) == ([], BUILT)
    assert in_slot(get()) == (["dist/addon.o"] if "return" in ending else [])
    (entry,) = rescues("--all")
    assert "set aside: dist/.env" in treeward("rescue", "list", "--all").stdout
    back = Path(treeward("rescue", "restore", entry["id"]).stdout.strip())
    assert {name: (back / name).read_text() for name in in_slot(back)} == BUILT


@pytest.mark.parametrize("command", ["run -- true", "prune --yes"])
def test_it_is_deleted_after_14_days_and_a_rescue_never_is(project, command):
    for days in (15, 13):
        treeward("run", "--discard", "--", "sh", "-c", f"mkdir dist; echo > dist/{days}; echo > new{days}")
    for entry in rescues("--all"):
        for days in (each for each in (15, 13) if any(Path(entry["directory"]).rglob(f"*{each}"))):
            manifest = Path(entry["directory"], "rescue.json")
            then = (datetime.now(UTC) - timedelta(days)).isoformat()
            manifest.write_text(json.dumps({**json.loads(manifest.read_text()), "time": then}))
            manifest.parent.rename(manifest.parent.with_name(then[:10].replace("-", "") + entry["id"][8:]))
    treeward(*command.split())
    assert (list(files_set_aside()), sorted(rescued_files())) == (["dist/13"], ["new13", "new15"])
    treeward("rescue", "drop", "--older-than", "0s", "--yes")
    assert len(rescues("--all")) == 1
    treeward("rescue", "drop", "--older-than", "0s", "--all", "--yes")
    assert rescues("--all") == []


def test_a_repository_or_an_edited_seed_in_it_is_rescued(project):
    land(project, {".worktreeinclude": "dist/.env\nout/key\n"})
    write(project, {"dist/.env": "seed", "out/key": "seed"})
    write(path := get(), BUILT)
    make_repo(path / "dist/pages", origin=None)
    treeward("return", path)
    assert sorted(files_set_aside()) == ["dist/app.js", "out/results.csv"] and in_slot(path) == []
    assert rescued_files()["dist/.env"] == "secret" and "dist/pages/README" in rescued_files()


def test_what_a_hook_built_stays_and_its_stamp_goes_with_any_of_it(project, home):
    building = "[ -e a.tsbuildinfo ] || { mkdir -p dist; touch dist/a dist/b a.tsbuildinfo; }"
    configure_user(home, f"[hooks]\npost_create = ['{building}']")
    treeward("return", path := get())
    assert (in_slot(path), rescues("--all")) == (["a.tsbuildinfo", "dist/a", "dist/b"], [])
    treeward("run", "--", "rm", "dist/a")
    assert in_slot(path) == [] and (get() / "dist/a").exists()


def test_the_caches_setting_keeps_it(project):
    configure(project, 'caches = ["dist/"]')
    write(path := get(), BUILT)
    treeward("return", path)
    assert in_slot(path) == ["dist/.env", "dist/app.js"]


def test_a_step_never_finds_a_stamp_for_outputs_that_were_cleared(repo):
    set_up(
        repo,
        step("[ -e a.log.tsbuildinfo ] || { mkdir made; cp lock made; touch a.log.tsbuildinfo; }", ["made"]),
    )
    land(repo, {".gitignore": "/made/\n*.tsbuildinfo\n"})
    treeward("return", get())
    land(repo, {"lock": "two"})
    assert (get() / "made/lock").read_text() == "two"


@pytest.mark.parametrize("when", ["in the lease", "after it", "under 0.2.0"])
def test_what_a_holder_changed_in_a_steps_outputs_is_set_aside(repo, when):
    making = f"{INSTALL}; echo 1 > node_modules/other; mkdir made; echo 1 > made/rows; echo 1 > made/index"
    set_up(repo, step(making, ["node_modules", "made"]))
    path = get()
    if when == "after it":
        treeward("return", path)
    elif when == "under 0.2.0":  # which kept only a digest
        next(path.parent.glob("*.steps-*")).unlink()
    changes = {"node_modules/dep/index.js": "patched", "node_modules/new/x": "new", "made/rows": "mine"}
    write(path, changes)
    if when != "after it":
        treeward("return", path)
        assert not (path / "made").exists()
    assert get() == path and installed(path) == {"dep/index.js": "one", "other": "1\n"} and runs() == 2
    # A database may be in several files, so what is not a package goes whole.
    rest = {"made/index": "1\n", **({"node_modules/other": "1\n"} if when == "under 0.2.0" else {})}
    assert (files_set_aside(), rescues()) == (changes | rest, [])


def test_an_output_of_a_step_that_never_ran_is_the_holders(repo):
    set_up(repo, step("true", ["node_modules", "made"]), trust=False)
    write(path := get(), {"made/rows": "mine", "node_modules/x": "cache"})
    treeward("return", path)
    assert (in_slot(path), files_set_aside()) == (["node_modules/x"], {"made/rows": "mine"})
    assert statuses()[0]["status"] == "available"
