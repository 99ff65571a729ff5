from tests.support import run, treeward, write
from tests.support.pool import configure_user, land, rescues
from tests.tasks.support import start

OWN = {"README": "mine", ".env": "mine", "new": "mine"}


def contents(path):
    return {name: (path / name).read_text() for name in (*OWN, "src/app.py")}, sorted(
        each.name for each in path.iterdir()
    )


def test_a_task_has_its_own_files_after_parking_and_after_a_failed_check(repo, upstream, home):
    write(path := start("x", "mkdir empty"), OWN)
    before = contents(path)
    treeward("park", "x")
    ruin = "echo other | tee README .env new src/app.py stray"
    configure_user(home, f"[hooks]\npost_create = ['{ruin}']\npre_land = ['echo other > .env; false']")
    assert contents(start("x")) == before
    land(upstream, {"later": ""})
    run("jj", "git", "fetch")
    treeward("land", "x", "-m", "Work", status=3)
    assert (contents(path), rescues()) == (before, [])
    treeward("return", "--force", "x")
    assert not (path / "empty").exists()
