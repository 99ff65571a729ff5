"""All worktrees share one stash."""

import json
import os
import subprocess

import pytest

from tests.support import commit, git, run, treeward, write
from tests.support.pool import get, record_file
from tests.tasks.support import start


def stash(place, name, *flags, file="README"):
    write(place, {file: name})
    git(place, "stash", "push", "-q", "-m", name, *flags)


@pytest.fixture(params=["on branches", "detached"])
def slots(request, repo):
    return [
        start(name) if request.param == "on branches" else get("--no-fetch") for name in ("ours", "theirs")
    ]


def test_anothers_entry_is_refused_and_the_advice_gives_the_sessions_own(guard, slots):
    ours, theirs = slots
    stash(ours, "our work")
    stash(theirs, "their work")
    refusal, their_id = guard(ours), git(ours, "rev-parse", "stash")
    for command in (
        *("git stash apply", "git stash drop", "git stash pop --index stash@{0}", "git stash pop -q 0"),
        *(
            "git stash branch topic",
            "git stash clear",
            f"git stash apply {their_id}",
            "git stash apply stash",
        ),
        *(
            "git reflog delete stash@{0}",
            "git update-ref -d refs/stash",
            "git reflog expire --expire=now --all",
        ),
        *(
            "cd src && git --no-pager stash pop",
            "bash -c 'make && git stash pop'",
            "git stash drop 1; git stash pop",
        ),
    ):
        assert "their work) was made in the" in refusal(command), command
    assert "their work" in refusal('cd "$(git rev-parse --show-toplevel)" && git stash pop')
    advice = refusal("git stash pop").rpartition(": ")[2]
    assert advice == "git stash pop 'stash@{1}'" and refusal(advice) == ""
    assert guard(theirs)("git stash pop") == "" and "our work) was made" in guard(theirs)("git stash pop 1")
    run("bash", "-c", advice, cwd=ours)
    assert (ours / "README").read_text() == "our work"
    assert "no entry of its own" in refusal("git stash pop")


def test_stash_test_pop_passes_unless_there_is_nothing_to_stash(guard, slots):
    ours, theirs = slots
    stash(theirs, "their work")
    refusal = guard(ours)
    write(ours, {"new.py": ""})
    assert "nothing to save" in refusal("git stash && make test; git stash pop")
    assert "nothing to save" in refusal("git fetch > /tmp/log; git stash; git rebase main; git stash pop")
    assert refusal("git add -A; git stash; make test; git stash pop") == ""
    assert refusal("git stash -u && make test; git stash pop") == ""
    assert refusal("sed -i s/a/b/ src/app.py; git stash; make test; git stash pop") == ""
    write(ours, {"README": "edited"})
    for command in (
        "git stash && make test; git stash pop",
        "git stash && make test && git stash pop || git stash pop",
        "git stash; if make test; then git stash pop; else git stash pop; exit 1; fi",
        "for i in 1 2; do git stash; make test; git stash pop; done",
        "back() { git stash pop; }; git stash; make test; back",
        "git stash; git stash apply; git stash drop",
    ):
        assert refusal(command) == "", command
    assert "their work" in refusal("git stash; git stash pop; git stash pop")
    assert "nothing to save" in refusal("git stash push -- src; make test; git stash pop")


def test_an_entry_stays_the_sessions_own_as_it_works_on(guard, slots):
    ours, theirs = slots
    stash(theirs, "their work")
    write(ours, {"README": "staged"})
    git(ours, "add", "README")
    stash(ours, "some paths", "--", "src", file="src/app.py")
    stash(ours, "new file", "-u", file="docs/new.md")
    refusal = guard(ours)
    for step in (
        ("switch", "-qc", "idea"),
        ("commit", "-qm", "x", "--allow-empty"),
        ("branch", "-m", "plan"),
    ):
        git(ours, *step)
        assert (refusal("git stash pop"), refusal("git stash pop 1")) == ("", ""), step
        assert "their work" in refusal("git stash pop 2")


def test_the_main_checkout_and_a_slot_keep_their_entries_apart(guard, repo):
    stash(repo, "before the task")
    slot = start("ours")
    stash(slot, "in the task")
    assert "made in the task ours" in guard(repo)("git stash pop") and guard(slot)("git stash pop 1")
    assert guard(repo)("git stash pop 1") == ""


def test_an_earlier_holders_entry_is_not_the_next_ones(guard, repo):
    slot = get("--no-fetch")
    stash(slot, "left behind")
    record = json.loads(record_file(slot).read_text())
    record["lease"]["since"] = "2999-01-01T00:00:00Z"
    record_file(slot).write_text(json.dumps(record))
    assert "before this lease began" in guard(slot)("git stash pop")


def test_a_parked_task_finds_its_entry_from_another_slot(guard, repo):
    stash(first := start("ours"), "our work")
    treeward("park", "ours")
    assert start("theirs") == first
    assert guard(start("ours"))("git stash pop") == ""
    assert "our work" in guard(first)("git stash pop")


def test_an_entry_whose_maker_cannot_be_told_is_taken_only_by_its_id(guard, repo, monkeypatch):
    ours, theirs = get("--no-fetch"), get("--no-fetch")
    stash(ours, "our work")
    for place in (theirs, ours):
        write(place, {"README": "edited much later"})
    monkeypatch.setattr("treeward.vcs.sharing.stash._MOMENT", 0)
    refusal = guard(ours)
    assert "may have been made in another" in (words := refusal("git stash pop"))
    assert refusal(words.rpartition(": ")[2]) == ""


def test_a_clone_with_one_worktree_has_the_stash_to_itself(guard, repo):
    stash(repo, "old work")
    git(repo, "switch", "-qc", "other")
    commit(repo, {"README": "moved on"})
    git(repo, "reflog", "expire", "--expire=now", "HEAD")
    assert guard(repo)("git stash clear") == ""


def test_nobody_pushes_while_anothers_stash_and_pop_runs(guard, slots, spawn):
    ours, theirs = slots
    write(ours, {"README": "our work"})
    write(theirs, {"README": "their work", "new": "staged"})
    git(theirs, "add", "new")
    first, second = guard(ours), guard(theirs)
    sequence = "git stash -q && echo testing && read line; git stash pop -q; echo popped; read line"
    assert first(sequence) == "" and "about to pop" in second("git stash")
    running = spawn("bash", "-c", sequence, cwd=ours, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    running.stdout.readline()
    assert "about to pop" in second(sequence) and first("git stash list; git stash push") == ""
    aside, back = (line.partition(": ")[2] for line in second("git stash").splitlines()[1:])
    assert second(f"{aside} && make test; {back}") == second(aside) == ""
    run("bash", "-c", aside, cwd=theirs)
    assert git(theirs, "status", "--porcelain") == ""
    os.write(running.stdin.fileno(), b"\n")
    running.stdout.readline()
    assert second(back) == ""
    run("bash", "-c", back, cwd=theirs)
    assert [(each / "README").read_text() for each in slots] == ["our work", "their work"]
    assert git(theirs, "status", "--porcelain") == " M README\nA  new" and second("git stash") == ""


def test_an_alias_is_judged_by_what_it_stands_for(guard, repo):
    ours, theirs = start("ours"), start("theirs")
    stash(theirs, "their work")
    aliases = {"sp": "stash pop", "again": "SP", "fn": "!f() { git stash drop; }; f", "cfg": "config"}
    for name, meaning in (aliases | {"nuke": "!git branch -D", "st": "status", "bad": "log '"}).items():
        git(repo, "config", f"alias.{name}", meaning)
    refusal = guard(ours)
    for command in ("git sp", "git again -q", "git -C src fn", "git -c alias.x='stash clear' x"):
        assert "their work" in refusal(command), command
    assert "every checkout" in refusal("git cfg user.name x") and "task theirs" in refusal("git nuke theirs")
    assert refusal("git st; git cfg user.name; git nuke old; git bad; git no-such-alias") == ""
