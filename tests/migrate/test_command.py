"""What treeward does differently under the name `treehouse`."""

import json
import shutil

import pytest

from tests.support import run, treeward, write
from tests.support.pool import get, private_directory, rescued_files, statuses
from treeward import __version__


@pytest.fixture(autouse=True)
def command(bin_directory):
    (bin_directory / "treehouse").symlink_to("treeward")


def treehouse(*arguments, **options):
    return run("treehouse", *arguments, **options)


@pytest.mark.parametrize("flag", ["-v", "--version"])
def test_the_version_starts_with_the_release_that_clients_check_for(flag):
    assert treehouse(flag).stdout == f"v3.1.8 (treeward {__version__})\n"
    assert treeward(flag).stdout == f"{__version__}\n"


def test_a_switch_takes_true_or_false_and_the_last_one_counts(repo):
    lease = json.loads(treehouse("get", "--lease=true", "--json=1", "--lease-holder=--json=false").stdout)
    assert lease["lease_holder"] == "--json=false"
    write(lease["path"], {"notes": "mine"})
    treehouse("return", "--force", "--force=false", lease["path"], status=3)
    treehouse("return", "--force", "--help=false", lease["path"], status=1)  # the guard passes any --help
    assert "give true or false" in treehouse("return", "--force=no", lease["path"], status=1).stderr
    treehouse("return", "--force=false", "--force=TRUE", lease["path"])
    assert rescued_files() == {"notes": "mine"}
    assert treehouse("run", "echo", "--fresh=false").stdout == "--fresh=false\n"


def test_init_writes_treehouses_file_and_starts_no_background_work(repo):
    assert treehouse("init").stderr.endswith("/treehouse.toml\n")
    settings = [line for line in (repo / "treehouse.toml").read_text().splitlines() if line[:1].isalpha()]
    assert settings == [] and not (repo / "treeward.toml").exists()
    assert "already exists" in treeward("init", status=1).stderr


def test_the_shells_banner_gives_the_path_as_clients_cut_it_out(repo, home):
    banner = treehouse("get").stderr.partition("Entered worktree at ~")[2]
    assert f"{home}{banner.partition('. Type')[0]}" == statuses()[0]["path"]


def test_a_stray_word_is_an_unknown_command(repo):
    assert 'unknown command "x" for "treehouse prune"' in treehouse("prune", "x", "--yes", status=1).stderr


@pytest.mark.parametrize("name", ["treehouse", "treeward"])
def test_prune_advises_the_flags_that_remove_an_orphan(repo, name):
    treeward("warm", "2")
    shutil.rmtree(private_directory(statuses()[1]["path"]))
    report = run(name, "prune", "--all").stdout
    assert "1 stale worktree across 1 pool" in report and "Re-run with --all --yes to" in report
    assert ("true orphans" in report) == (name == "treehouse")
    flags = run(name, "prune", "--all", "--yes").stdout.partition("Re-run with ")[2].partition(" to ")[0]
    assert "Pruned 1 stale/orphaned worktree" in run(name, "prune", *flags.split()).stdout
    assert statuses() == []


def test_polling_does_not_count_a_leased_slots_changes(repo):
    slot = get()
    write(slot, {"README": "edited", "new": ""})
    (polled,) = json.loads(treehouse("status", "--json").stdout)
    assert (polled["status"], polled["changed_files"]) == ("leased", [])
    assert statuses()[0]["changed_files"] == ["README", "new"]
