"""Grants and handoffs, with their dialogs in Pi's real terminal UI."""

import hashlib
import json

from tests.agents.pi.driver import is_held, say_yes
from tests.support import wait_until, write
from tests.support.model import shell, tool, write_file


def handoff(content, **more):
    return tool("save_handoff", date="2030-01-02", time="10:00", slug="next", content=content, **more)


def sha256(content):
    return hashlib.sha256(content.encode()).hexdigest()


def test_a_grant_needs_a_yes_and_covers_only_its_file(guarded, home, repo):
    notes, other = home / "my notes", home / "other"
    terminal = guarded.interactive("pi", "--plan", ready="\nplan")
    terminal.type("/grant-file '~/my notes'")
    assert str(notes) in terminal.wait_for("outside git?")
    terminal.press("Enter")
    terminal.wait_for("was not confirmed")
    assert not is_held(notes)

    terminal.type("/grant-file ~/swapped")
    terminal.wait_for("outside git?")
    (home / "swapped").symlink_to(repo / "README")
    say_yes(terminal)
    terminal.wait_for("leads through a symlink")

    terminal.type("/grant-file '~/my notes'")
    terminal.wait_for("outside git?")
    say_yes(terminal)
    assert "grant: ~/my notes" in terminal.wait_for("implement grants:1")
    terminal.type("/reload")
    terminal.wait_for("Reloaded")
    wait_until(lambda: is_held(notes))

    script = guarded.model.script(write_file(notes), write_file(other), write_file("new"), shell("touch new"))
    terminal.type(script.prompt)
    assert [result.failed for result in script.wait()] == [False, True, True, True]
    assert (notes.read_text(), other.exists(), (repo / "new").exists()) == ("written\n", False, False)

    terminal.wait_for(script.last_words)
    terminal.type("/grant-file ~/other")
    terminal.wait_for("outside git?")
    guarded.kill(terminal.pid)
    wait_until(lambda: not is_held(notes))


def test_a_handoff_is_saved_in_plan_mode_but_rpc_cannot_overwrite_it(pi, home):
    session, note = pi("--plan"), home / ".claude/handoffs/2030-01-02-next.md"
    saved, collision, overwrite, escape = session.run(
        handoff("first"),
        handoff("second"),
        handoff("second", overwriteSha256=sha256("first")),
        tool("save_handoff", slug="../up", content="x"),
    ).results
    assert json.loads(saved.text).items() >= {"status": "saved", "sha256": sha256("first")}.items()
    assert json.loads(collision.text).items() >= {"status": "collision", "suggestedSlug": "next-2"}.items()
    assert "terminal UI" in overwrite.text
    assert escape.failed
    assert (note.read_text(), session.status) == ("first", "plan")


def test_overwriting_a_handoff_needs_a_fresh_yes_each_time(guarded, home):
    note = home / ".claude/handoffs/2030-01-02-next.md"
    script = guarded.model.script(
        handoff("first"),
        *(handoff(new, overwriteSha256=sha256("first")) for new in ("declined", "second")),
        handoff("third", overwriteSha256=sha256("second")),
    )
    terminal = guarded.interactive("pi", "--plan", ready="\nplan")
    terminal.type(script.prompt)
    terminal.wait_for(f"new SHA-256: {sha256('declined')}")
    terminal.press("Escape")
    terminal.wait_for(f"new SHA-256: {sha256('second')}")
    assert note.read_text() == "first"
    say_yes(terminal)
    terminal.wait_for(f"new SHA-256: {sha256('third')}")
    assert note.read_text() == "second"
    note.write_text("edited meanwhile")
    say_yes(terminal)
    assert [result.failed for result in script.wait()] == [False, True, False, True]
    assert note.read_text() == "edited meanwhile"


def test_a_folder_grant_covers_new_files_until_it_is_revoked(guarded, home, repo):
    write(home, {"notes/old": "", "plain": ""})
    (home / "notes/out").symlink_to(home)
    terminal = guarded.interactive("pi", "--plan", ready="\nplan")
    terminal.type("/grant-folder ~/plain")
    terminal.wait_for("is not a folder")
    terminal.type("/grant-folder ~/notes")
    terminal.wait_for("all that is in 1 folder")
    say_yes(terminal)
    terminal.wait_for("grant: ~/notes/")
    script = guarded.model.script(write_file(home / "notes/a/b"), write_file(home / "notes/out/escaped"))
    terminal.type(script.prompt)
    assert [result.failed for result in script.wait()] == [False, True]
    assert (home / "notes/a/b").exists() and not (home / "escaped").exists()

    terminal.wait_for(script.last_words)
    terminal.type("/revoke-grants ~/notes")
    terminal.wait_for("Revoked: ~/notes/")
    script = guarded.model.script(write_file(home / "notes/later"))
    terminal.type(script.prompt)
    assert script.wait()[0].failed and not (home / "notes/later").exists()
