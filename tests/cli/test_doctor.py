import json
import os
import shutil
import sys

import pytest

from tests.migrate.pools import TreehousePool
from tests.support import (
    commit,
    contents,
    make_repo,
    require,
    require_pid_namespace,
    run,
    script,
    treeward,
    write,
)
from tests.support.pool import Holder, configure, configure_user, get, record_file
from tests.support.terminal import Terminal


def doctor(*flags, **options):
    return json.loads(treeward("doctor", "--json", *flags, **options).stdout)


def findings(checks, status):
    return [(each["name"], each["detail"], each["next_step"]) for each in checks if each["status"] == status]


def test_a_healthy_machine_outside_a_repository(home):
    checks = doctor()
    expected = {"git", "processes", "subreaper", "pidfd", "config", "root", "reflink", "rescues"}
    expected.add("seatbelt" if sys.platform == "darwin" else "landlock")
    assert expected <= {each["name"] for each in checks}
    assert {each["status"] for each in checks} <= {"ok", "note"}
    assert os.listdir(home) == [".gitconfig"]


def test_what_waits_for_the_user_is_named_and_left_as_it_is(repo, home, spawn):
    other = make_repo(home.parent / "other", origin=None)
    unlanded = get(cwd=other)
    write(unlanded, {"notes": "x" * 5000})
    treeward("return", "--force", unlanded)
    commit(unlanded, {"work": ""})
    Holder(spawn).die()
    configure(repo, 'max_tress = 3\n[hooks]\npost_create = ["touch ran"]\n')
    TreehousePool(repo, home).add(1)
    before = contents(home.parent)
    checks = doctor()
    assert contents(home.parent) == before
    warnings = [each for each in findings(checks, "warning") if each[0] != "pool"]
    assert [name for name, _, _ in warnings] == ["config", "hooks", "import", "slot", "slot"]
    misspelt, hooks, unimported, abandoned, stuck = warnings
    assert "did you mean max_trees?" in misspelt[1] and "holder is gone" in abandoned[1]
    assert (hooks[2], unimported[2]) == ("treeward trust", "treeward import")
    assert stuck[2].endswith(f"treeward return --force {unlanded}")
    assert checks[-1]["detail"].startswith("1 rescue, ") and "KiB" in checks[-1]["detail"]


def test_a_moved_repository_is_reported_and_not_reconnected(repo, home):
    get()
    moved = repo.rename(repo.with_name("moved"))
    before = contents(home.parent)
    ((_, _, step),) = findings(doctor(cwd=moved, status=1), "broken")
    assert "treeward status" in step and contents(home.parent) == before


def test_damaged_slots_and_records_are_broken(repo):
    unlinked, garbled, newer = get(), get(), get()
    (unlinked / ".git").unlink()
    record_file(garbled).write_text("")
    record_file(newer).write_text('{"version": 99}')
    details = [detail for _, detail, _ in findings(doctor(status=1), "broken")]
    assert len(details) == 3
    assert ".git file" in details[0] and "unreadable" in details[1] and "version 99" in details[2]


@pytest.mark.parametrize(
    ("settings", "name", "words"),
    [
        ("max_trees = ", "config", "not valid TOML"),
        ('base_branch = "nowhere"', "repository", "nowhere"),
        ('worktree_path = "/x"', "repository", "{slot}"),
        ('root = "README"', "root", "Not a directory"),
    ],
)
def test_bad_settings_are_broken_and_the_other_checks_still_run(repo, home, settings, name, words):
    configure_user(home, settings)
    checks = doctor(status=1)
    ((found, detail, _),) = findings(checks, "broken")
    assert found == name and words in detail and checks[-1]["name"] == "rescues"


def test_missing_and_old_programs_are_broken(home, monkeypatch):
    tools, jj = home / "bin", require("jj")
    tools.mkdir()
    (tools / "treeward").symlink_to(shutil.which("treeward"))
    monkeypatch.setenv("PATH", str(tools))
    monkeypatch.setenv("TREEWARD_VCS", "jj")
    broken = {name: detail for name, detail, _ in findings(doctor(status=1), "broken")}
    assert "not installed" in broken["git"] and "not installed" in broken["jj"]
    (tools / "jj").symlink_to(jj)
    for version, too_old_for in (("2.9.5", ["git", "jj"]), ("2.39.5 (Apple Git-154)", ["jj"]), ("3.0.0", [])):
        script(tools / "git", f'case "$*" in *version) echo "git version {version}";; *) exit 128; esac')
        assert [name for name, _, _ in findings(doctor(status=None), "broken")] == too_old_for


def test_another_namespaces_process_table_is_broken():
    prefix = [word for word in require_pid_namespace() if word != "--mount-proc"]
    checks = json.loads(run(*prefix, "treeward", "doctor", "--json", status=1).stdout)
    assert [name for name, _, _ in findings(checks, "broken")] == ["processes"]


def test_users_text_stays_text_on_a_terminal(repo, spawn):
    configure(repo, '"[red]\\u001b]0;x" = 1\n')
    terminal = Terminal(spawn, "treeward", "doctor", columns=200)
    assert terminal.finish() == 0
    assert "[red]\\x1b]0;x" in terminal.seen and "Nothing broken, 1 warning." in terminal.seen
