"""Hooks, trust, ports, warming and where slots go."""

import json
import os
import shutil

import pytest

from tests.support import git, make_repo, require_linux, treeward
from tests.support.pool import (
    Holder,
    configure,
    configure_user,
    get,
    get_json,
    is_running,
    read_pid,
    statuses,
)

FACTS = "$TREEWARD_SLOT $TREEWARD_DIR $TREEWARD_LEASE_ID $TREEWARD_NEW $TREEWARD_PORT $(pwd)"


def test_hooks_are_told_about_their_slot(repo, home):
    hooks = ("post_create", "pre_return", "pre_destroy")
    configure_user(home, "[hooks]\n" + "".join(f'{hook} = ["echo {hook} {FACTS}"]\n' for hook in hooks))
    for new in (1, 0):
        result = treeward("get", "--lease", "--json")
        lease = json.loads(result.stdout)
        facts = "1 {path} {lease_id} {0} {port} {path}".format
        assert f"post_create {facts(new, **lease)}\n" in result.stderr
        assert f"pre_return {facts(0, **lease)}\n" in treeward("return", "1").stderr
    assert "pre_destroy 1 " in treeward("destroy", "--yes", "1").stderr


def test_pre_return_also_runs_for_a_dead_holder(repo, home, spawn):
    configure_user(home, '[hooks]\npre_return = ["echo parting"]')
    Holder(spawn).die()
    assert "parting" in treeward("status").stderr


def test_a_failing_post_create_fails_get_and_frees_the_slot(repo, home):
    require_linux("the tags of system programs")
    daemon = f"(cd /; exec sleep 100) >/dev/null 2>&1 & echo $! > {repo.parent}/daemon"
    configure_user(
        home, f'[hooks]\npost_create = ["{daemon}; touch half; exit 4", "touch {repo.parent}/second"]'
    )
    result = treeward("get", "--lease", "-b", "task", status=1)
    assert result.stdout == "" and "hook command failed with status 4" in result.stderr
    assert [each["status"] for each in statuses()] == ["available"]
    assert not is_running(read_pid(repo.parent / "daemon")) and not (repo.parent / "second").exists()
    assert git(repo, "branch", "--list", "task") == ""
    configure_user(home, "")
    assert get_json()["new"] is True


def test_a_repositorys_hooks_run_only_while_trusted(repo):
    def runs(**options):
        return "hook ran" in treeward("get", "--lease", **options).stderr

    configure(repo, '[hooks]\npost_create = ["echo hook ran # \\u001b[2K"]')
    assert "treeward trust" in treeward("get", "--lease").stderr and not runs()
    assert treeward("trust").stdout == "post_create: echo hook ran # \\x1b[2K\n"
    assert runs()
    assert not runs(cwd=shutil.copytree(repo, repo.parent / "copy"))
    configure(repo, '[hooks]\npost_create = ["echo hook ran again"]')
    assert not runs()
    treeward("trust")
    treeward("trust", "--remove")
    assert not runs()


def test_ports_are_stable_and_distinct_across_pools(repo):
    other = make_repo(repo.parent / "other", origin=None)
    ports = [get_json(cwd=place)["port"] for place in (repo, other, repo, other)]
    assert len({port + offset for port in ports for offset in range(10)}) == 40
    treeward("return", "1")
    assert get_json()["port"] == ports[0]
    treeward("destroy", "--yes", "--include-leased", "2")
    assert get_json()["port"] == ports[2]


def test_warm_makes_only_the_missing_slots(repo, home):
    configure_user(
        home, 'max_trees = 5\n[hooks]\npost_create = ["mkdir -p cache; echo $TREEWARD_NEW >> cache/runs"]'
    )
    get()
    assert len(treeward("warm", "3").stdout.splitlines()) == 3
    assert treeward("warm", "3").stdout == ""
    assert [each["status"] for each in statuses()] == ["leased", *["available"] * 3]
    assert (get() / "cache/runs").read_text() == "1\n0\n"
    assert "max_trees" in treeward("warm", "4", status=1).stderr
    assert len(statuses()) == 4


def test_unique_leaf(repo):
    assert get("--unique-leaf").name == "app-1"
    assert get(env={**os.environ, "TREEHOUSE_UNIQUE_LEAF": "T"}).name == "app-2"
    configure(repo, "unique_leaf = true")
    assert get("--unique-leaf=false").name == "app"


def test_a_templated_slot_is_found_from_its_path_and_removed_alone(repo):
    (repo.parent / "trees/app-1").mkdir(parents=True)
    (repo.parent / "trees/app-1/precious").touch()
    path = get("--worktree-path", "{repo_parent}/trees/{repo}-{slot}")
    assert path == repo.parent / "trees/app-2"
    treeward("return", path / "src", cwd="/")
    assert get() == path
    treeward("destroy", "--yes", "--include-leased", path, cwd="/")
    assert os.listdir(repo.parent / "trees") == ["app-1"]


@pytest.mark.parametrize(
    ("template", "problem"),
    [
        ("{pool}/{slot}/{branch}", "unknown placeholder"),
        ("{pool}/x", "must contain"),
        ("{repo}/{slot}", "absolute"),
        ("{repo_parent}/{repo}/trees/{slot}", "inside the repository"),
        ("{repo_parent}/x{slot}/../{repo}-tree", "same directory"),
        ("{pool}/{slot}/deep/{repo}", "only as"),
        ("{pool}/../other/{slot}/{repo}", "another pool"),
        ("$UNSET/{repo}/{slot}", "UNSET"),
    ],
)
def test_bad_templates_are_refused(repo, home, template, problem):
    assert problem in treeward("get", "--lease", "--worktree-path", template, status=1).stderr
    assert not (home / ".treeward").exists()


def test_an_in_project_pools_rescues_are_kept_outside_it(repo, home):
    configure(repo, 'root = "."')
    path = get()
    (path / "note").touch()
    treeward("return", "--force", "1")
    assert len(os.listdir(home / ".treeward/rescue")) == 1
    assert git(repo, "status", "--porcelain") == ""


def test_treehouses_other_spellings_say_what_they_do(repo):
    assert "no effect" in treeward("get", "--lease", "--apfs-sharing", "fresh").stderr
    treeward("get", "--lease", "--apfs-sharing", "always", status=1)
    assert "uv tool" in treeward("update", status=1).stderr
