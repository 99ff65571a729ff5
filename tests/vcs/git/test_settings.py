"""A user's git settings change no answer, and treeward changes none of them."""

import os
import shutil
import time

from tests.support import commit, git, script, treeward, wait_until, write
from tests.support.pool import get, land, rescued_files, rescues, status_of
from tests.vcs.git.support import assert_round_trip, destroy, force_return


def configure_git(repo, settings):
    for key, value in settings.items():
        git(repo, "config", key, value)


def test_a_split_index_survives_the_search_for_hidden_edits(repo):
    configure_git(
        repo,
        {
            "core.splitIndex": "true",
            "splitIndex.sharedIndexExpire": "now",
            "splitIndex.maxPercentChange": "0",
        },
    )
    slot = assert_round_trip()
    git(slot, "update-index", "--assume-unchanged", "src/app.py")
    write(slot, {"src/app.py": "hidden\n"})
    index = git(slot, "ls-files", "--stage", "-v")
    assert "src/app.py" in status_of(slot)["changed_files"]
    assert git(slot, "ls-files", "--stage", "-v") == index


def test_settings_that_blind_git_status_hide_nothing(repo):
    silent = script(repo.parent / "monitor", r"printf 'token\0'")
    blinding = {"core.trustctime": "false", "core.checkStat": "minimal", "core.ignoreCase": "true"}
    configure_git(repo, {**blinding, "core.fsmonitor": silent, "status.showUntrackedFiles": "no"})
    slot = get()
    os.utime(slot / "README", (1, 1))
    git(slot, "-c", "core.fsmonitor=false", "status")
    recorded = int((slot / "README").stat().st_ctime)
    wait_until(lambda: time.time() > recorded + 1.05)  # git compares whole seconds
    expected = {"README": "two\n"} | ({} if (slot / "readme").exists() else {"readme": "other\n"})
    write(slot, expected)
    os.utime(slot / "README", (1, 1))
    assert git(slot, "status", "--porcelain", "--untracked-files=all") == ""
    destroy(slot)
    assert rescued_files() == expected


def test_a_commit_left_behind_is_found_whatever_the_log_settings(repo):
    settings = {"core.logAllRefUpdates": "false", "i18n.logOutputEncoding": "UTF-16", "color.ui": "always"}
    configure_git(repo, settings)
    slot = get()
    made = commit(slot, {"work": "unpushed\n"})
    git(slot, "checkout", "-q", "HEAD^")
    destroy(slot)
    assert git(repo, "for-each-ref", "--contains", made, "refs/treeward")


def test_a_stash_does_not_count_as_keeping_a_commit(repo):
    slot = get()
    made = commit(slot, {"work": "unpushed\n"})
    write(slot, {"README": "stashed\n"})
    git(slot, "stash", "-q")
    destroy(slot)
    git(repo, "stash", "drop", "-q")
    assert git(repo, "for-each-ref", "--contains", made)


def test_a_merge_driver_that_drops_a_side_does_not_make_work_landed(repo):
    configure_git(repo, {"merge.ours.driver": "true"})
    land(repo, {".gitattributes": "README merge=ours\n"})
    slot = get()
    commit(slot, {"README": "unmerged\n"})
    land(repo, {"README": "somebody else's\n"})
    assert "not contained in" in treeward("destroy", slot, "--include-leased", "--yes", status=None).stdout
    assert slot.exists()


def test_fetching_prunes_no_local_tag(repo):
    configure_git(repo, {"fetch.prune": "true", "fetch.pruneTags": "true"})
    git(repo, "tag", "unpushed")
    get()
    assert git(repo, "tag") == "unpushed"


def test_relative_worktree_paths_add_nothing_to_the_shared_config(repo, newest_git):
    git(repo, "config", "--global", "worktree.useRelativePaths", "true")
    config = (repo / ".git" / "config").read_bytes()
    treeward("return", get())
    assert (repo / ".git" / "config").read_bytes() == config


def test_a_rescue_needs_no_identity_and_no_signing_key(repo):
    slot = get()
    write(slot, {"README": "staged\n"})
    git(slot, "add", "README")
    git(repo, "config", "--global", "--remove-section", "user")
    configure_git(repo, {"user.useConfigOnly": "true", "commit.gpgSign": "true", "gpg.program": "false"})
    force_return(slot)
    assert len(rescues()) == 1


def test_an_ordinary_repository_pays_for_none_of_this(repo, home, monkeypatch):
    treeward("return", get())
    log = home / "calls"
    script(home / "bin" / "git", f'echo "$*" >> {log}; exec {shutil.which("git")} "$@"')
    monkeypatch.setenv("PATH", f"{home / 'bin'}{os.pathsep}{os.environ['PATH']}")
    for command in (("get", "--lease", "--no-fetch"), ("return", "1")):
        treeward(*command)
        calls = log.read_text().splitlines()
        assert len(calls) <= 6 and sum(" status " in call for call in calls) == 1, calls
        log.unlink()
