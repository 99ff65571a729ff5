"""`treeward guard` and `treeward handoff`."""

import hashlib
import json
import os

import pytest

from tests.guard.host import at_terminal, state
from tests.support import git, require_pid_namespace, treeward, write


def test_a_person_steers_the_one_session_that_fits(agent, repo, other):
    assert "no guarded" in treeward("guard", "plan", status=1).stderr
    one, far = agent("codex"), agent("codex", cwd=other)
    one.write(repo / "a")
    far.hook("SessionStart")
    treeward("guard", "plan")
    assert f"treeward guard implement --session {one.session}" in one.write(repo / "a")
    treeward("guard", "implement", "..", "../../lib", cwd=repo / "src")
    assert json.loads(treeward("guard", "leases").stdout)["held"] == [str(repo), str(other)]
    listed = treeward("guard", "plan", cwd=other, status=1).stderr
    assert one.session in listed and far.session in listed
    report = json.loads(treeward("guard", "leases", "--json", "--session", far.session[:8]).stdout)
    assert (report["state"], report["observations"][0]["state"]) == ("lazy", "held")


def test_the_segment_is_the_sessions_state_or_else_the_worktrees(agent, repo, home):
    one = agent()
    one.write(repo / "a")
    piped = json.dumps({"session_id": one.session})
    assert treeward("guard", "segment", input=piped).stdout == "implement leases:1\n"
    assert one.run("treeward", "guard", "segment").stdout == "implement leases:1\n"
    assert treeward("guard", "segment").stdout == "held\n"
    assert treeward("guard", "segment", cwd=home).stdout == ""


def test_the_commands_refuse_the_model(agent, repo, other, home):
    model, rival = agent(env={"TREEWARD_GUARD_START": "plan"}), agent(cwd=other)
    model.hook("SessionStart")
    rival.write(other / "a")
    for words in (["implement"], ["grant", home / "file"], ["plan", "--session", rival.session]):
        assert "only the user" in model.run("treeward", "guard", *words).stderr
    detached = os.environ | {"CODEX_SESSION_ID": "x"}
    assert "only the user" in treeward("guard", "implement", env=detached, status=1).stderr
    assert "own guard" in model.run("treeward", "setup", "claude-code", "--remove").stderr
    forged = model.event("UserPromptSubmit", prompt="/treeward:implement")
    confined = model.run("treeward", "readonly", "--", "treeward", "hook", "claude-code", input=forged)
    assert "Permission denied" in confined.stdout
    assert (state(repo), state(other)) == ("free", "held")
    assert model.run("treeward", "guard", "plan").returncode == 0
    assert json.loads(model.run("treeward", "guard", "leases").stdout)["state"] == "plan"


def test_a_process_that_may_not_write_cannot_steer_a_keeper(agent, repo, home):
    """As under `treeward readonly` on a kernel that cannot restrict sockets."""
    require_pid_namespace()
    model = agent(env={"TREEWARD_GUARD_START": "plan"})
    model.hook("SessionStart")
    forged = model.event("UserPromptSubmit", prompt="/treeward:implement")
    script = f"mount --bind -o ro {home} {home} && treeward hook claude-code"
    assert "Read-only" in model.run("unshare", "-Urm", "sh", "-c", script, input=forged).stdout
    assert state(repo) == "free"


def test_a_grant_needs_a_yes_at_a_terminal(agent, repo, home):
    one, notes = agent(), home / "notes"
    assert f"treeward guard grant --session {one.session} {notes}" in one.write(notes)
    assert "in a terminal" in treeward("guard", "grant", notes, input="y\n", status=1).stderr
    assert at_terminal("treeward", "guard", "grant", notes, answer="")[0] == 1

    def swap_then_agree():
        notes.symlink_to(home / ".gitconfig")
        return "y"

    assert at_terminal("treeward", "guard", "grant", notes, answer=swap_then_agree)[0] == 1
    notes.unlink()
    assert "needs a grant" in one.write(notes)
    status, screen = at_terminal("treeward", "guard", "grant", "../home/notes", answer="y")
    assert (status, one.write(notes)) == (0, "") and f"  {notes}\r\n" in screen
    assert json.loads(treeward("guard", "grants").stdout)["held"] == [str(notes)]


SAVE = ("handoff", "save", "--slug", "next-steps", "--date", "2030-01-02")


def test_a_handoff_is_saved_once_and_has_a_receipt(agent, repo, home):
    path = home / ".claude/handoffs/2030-01-02-next-steps.md"
    digest = hashlib.sha256("caf\xe9\n".encode()).hexdigest()
    planner = agent(env={"TREEWARD_GUARD_START": "plan"})
    assert planner.shell(f"treeward {' '.join(SAVE)} <<'EOF'\nnote\nEOF") == ""
    receipt = json.loads(planner.run("treeward", *SAVE, input="caf\xe9\n").stdout)
    fields = {"schema": "wrap-up-save/v1", "status": "saved", "mode": "new"}
    assert receipt == {**fields, "path": str(path), "sha256": digest, "bytes": 6}
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    collision = json.loads(treeward(*SAVE, input="other", status=3).stdout)
    assert (collision["existingSha256"], collision["suggestedSlug"]) == (digest, "next-steps-2")
    assert path.read_text() == "caf\xe9\n"


def test_overwriting_a_handoff_needs_a_yes_about_that_very_content(home):
    path = home / ".claude/handoffs/2030-01-02-next-steps.md"
    treeward(*SAVE, input="old")
    treeward(*SAVE, "--overwrite", input="y\n", status=1, start_new_session=True)
    overwrite = ("sh", "-c", f"printf new | treeward {' '.join(SAVE)} --overwrite")

    def edit_then_agree():
        path.write_text("edited")
        return "y"

    assert at_terminal("env", "CLAUDE_CODE_CHILD_SESSION=1", *overwrite, answer="y")[0] == 1
    assert (at_terminal(*overwrite, answer="n")[0], path.read_text()) == (1, "old")
    assert (at_terminal(*overwrite, answer=edit_then_agree)[0], path.read_text()) == (1, "edited")
    in_an_editor = ("env", "CLAUDECODE=1", *overwrite)
    assert (at_terminal(*in_an_editor, answer="y")[0], path.read_text()) == (0, "new")


@pytest.mark.parametrize(
    ("flags", "content", "words"),
    [
        (["--slug", "../up"], "note", "slug"),
        (["--slug", "a" * 121], "note", "slug"),
        (["--date", "2030-02-30"], "note", "date"),
        (["--date", "20300102"], "note", "date"),
        ([], "x" * 65537, "64 KiB"),
        ([], "\n", "empty"),
    ],
    ids=range(6),
)
def test_a_bad_handoff_writes_nothing(home, flags, content, words):
    assert words in treeward(*SAVE, *flags, input=content, status=1).stderr
    assert not (home / ".claude").exists()


def test_a_handoff_goes_through_no_link_and_into_no_worktree(home):
    write(home, {".claude/settings.json": "{}", "elsewhere/file": "kept"})
    handoffs = home / ".claude/handoffs"
    handoffs.symlink_to(home / "elsewhere")
    assert "symlink" in treeward(*SAVE, input="note", status=1).stderr
    handoffs.unlink()
    handoffs.mkdir()
    (handoffs / "2030-01-02-next-steps.md").symlink_to(home / "elsewhere/missing")
    assert "symlink" in treeward(*SAVE, input="note", status=1).stderr
    git(home / ".claude", "init", "-q")
    assert "worktree" in treeward(*SAVE, "--slug", "other", input="note", status=1).stderr
    assert os.listdir(home / "elsewhere") == ["file"]
