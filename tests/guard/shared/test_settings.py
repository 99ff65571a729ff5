"""The config and the hooks that every checkout reads."""

import json

from tests.guard.test_session import refused, writes
from tests.support import git, run, treeward
from tests.tasks.support import start


def test_a_session_in_a_slot_changes_no_shared_setting(guard, repo):
    refusal = guard(start("ours"))
    for command in (
        *("git config user.email a@example.invalid", "git config --local core.hooksPath .githooks"),
        *("git config core.bare true", "git config --unset user.name", "git config set pull.rebase true"),
        *("git config --global user.name A", "git config --remove-section remote.origin", "git config -e"),
        *(
            'git config user.name "$name"',
            "cd src && git config core.autocrlf input",
            "git init; git config a.b c",
        ),
        *("git remote set-url origin /x", "git remote add upstream /x", "git remote remove origin"),
        *("git remote set-head origin next", f"git --git-dir={repo}/.git config a.b c"),
        *(
            f"git config -f {repo}/.git/config a.b c",
            f"echo x >> {repo}/.git/config",
            "echo x >> ~/.gitconfig",
        ),
        *('cp x "$(git rev-parse --git-path hooks)/pre-commit"', f"rm -r {repo}/.git/hooks"),
        'echo x >> "$(git rev-parse --git-common-dir)/info/exclude"',
        *("pre-commit install", "uv run pre-commit install", "npx husky init", "lefthook install"),
    ):
        assert "every checkout" in refusal(command), command
    with refused("core.hooksPath=FOLDER"):
        writes(refusal.session, repo / ".git/hooks/pre-commit")
    assert "main checkout" in refusal("git config branch.main.remote elsewhere")
    for command in (
        *("git push -u origin HEAD", "git config branch.ours.description x", "git config --worktree a.b c"),
        *(
            "git config --global user.name Test",
            "git remote set-head origin -a",
            "git config -f .gitmodules a.b c",
        ),
        *(
            "git init -q demo && git -C demo config a.b c",
            "git clone /x/lib.git && cd lib && git remote add b /y",
        ),
        *(
            "HOME=$(mktemp -d) git config --global a.b c",
            "pre-commit run -a",
            "git config --get a.b; touch x",
        ),
    ):
        assert refusal(command) == "", command


def test_the_advice_works_and_changes_only_this_worktree(guard, repo):
    ours, theirs = start("ours"), start("theirs")
    refusal = guard(ours)
    for name in ("A N Other", "Second"):
        once, here = (
            line.partition(": ")[2] for line in refusal(f"git config user.name '{name}'").splitlines()[1:]
        )
        assert ("worktreeConfig" in here) == (name != "Second")
        assert run("sh", "-c", once.replace("COMMAND", "config user.name"), cwd=ours).stdout == f"{name}\n"
        assert refusal(here) == ""
        run("sh", "-c", here, cwd=ours)
        assert [git(each, "config", "user.name") for each in (ours, theirs, repo)] == [name, "Test", "Test"]


def test_a_bare_clone_is_not_offered_the_extension_that_would_break_it(guard, repo, monkeypatch):
    monkeypatch.chdir(repo.parent / "origin.git")
    refusal = guard(start("ours"))
    assert "worktreeConfig" not in refusal("git config user.name A")
    assert refusal("git config extensions.worktreeConfig true")


def test_a_session_in_the_main_checkout_sets_up_its_own_clone(guard, repo):
    start("theirs")
    assert (
        guard(repo)("git config user.name A; git remote add b /x; pre-commit install; cp x .git/hooks/") == ""
    )


def test_doctor_notices_a_wrong_core_bare(repo):
    def complaints(cwd):
        checks = json.loads(treeward("doctor", "--json", status=None, cwd=cwd).stdout)
        return [each for each in checks if "core.bare" in each["detail"]]

    slot = start("ours")
    git(slot, "config", "core.bare", "true")
    assert [each["status"] for each in complaints(slot)] == ["broken"]
    run("sh", "-c", complaints(repo)[0]["next_step"])
    assert git(repo, "status", "--porcelain") == "" and not complaints(repo)
    git(repo.parent, "clone", "-q", "--bare", repo, "bare/.git")
    assert not complaints(repo.parent / "bare")


def test_no_advice_is_given_that_would_break_the_slot(guard, repo):
    refusal = guard(start("ours"))
    for setting in ("core.bare true", "core.worktree /elsewhere"):
        assert refusal(f"git config {setting}").endswith("every checkout. Ask the user.")
