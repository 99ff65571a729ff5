"""The selection across reload, resume and fork, in real Pi."""

import json

from tests.agents.pi.driver import is_held, tools_offered
from tests.support import treeward
from tests.support.model import shell, write_file

V1_PLAN = {"version": 1, "mode": "plan"}


def custom_entries(path):
    entries = [json.loads(line) for line in path.read_text().splitlines()]
    return [(entry["customType"], entry["data"]) for entry in entries if entry["type"] == "custom"]


def test_the_selection_comes_back_on_reload_fork_and_resume(pi, repo, other_repo):
    api, session = other_repo("api"), pi()
    session.run(write_file("new"), write_file(api / "new"))
    session.run()
    both, saved = "implement leases:2 (api, app)", session.session_file
    entries = custom_entries(saved)
    assert entries[::2] == [("session-mode", V1_PLAN)] * 3
    assert [data["roots"] for _, data in entries[1::2]] == [[], [str(repo)], [str(api), str(repo)]]

    session.command("/again")
    assert session.status == both
    session.call("fork", entryId=session.call("get_fork_messages")["messages"][-1]["entryId"])
    assert (session.status, session.session_file != saved) == (both, True)
    session.call("new_session")
    assert (session.status, is_held(api), is_held(repo)) == ("lazy", False, False)
    session.call("switch_session", sessionPath=str(saved))
    assert (session.status, is_held(api), is_held(repo)) == (both, True, True)
    assert not session.notices
    session.quit()

    api.rename(api.with_name("moved"))
    resumed = pi("--session", saved)
    assert (resumed.status, is_held(repo)) == ("plan", False)
    assert "api is not the root of a worktree" in resumed.notices[0]
    api.with_name("moved").rename(api)
    resumed.command("/again")
    assert resumed.status == both


def test_plan_survives_going_back_in_the_conversation_and_resuming(pi, repo):
    session = pi("--implement")
    session.run()
    session.command("/plan")
    session.command("/rewind")
    session.run()
    saved = session.session_file
    session.quit()

    resumed = pi("--session", saved)
    assert resumed.status == "plan"
    resumed.command("/implement")
    assert "write" in tools_offered(resumed.run(write_file("new")).requests[0])
    assert (repo / "new").exists()


def test_what_pi_session_mode_saved_is_resumed_and_the_unknown_is_guarded(pi, repo, other_repo, home):
    api, notes, session = other_repo("api"), home / "notes", pi()

    def resume_from(kind, data):
        session.command(f"/save {json.dumps([kind, data])}")
        return session.command("/again")

    scope = {"kind": "roots", "roots": [str(api)], "originCwd": str(repo)}
    resume_from("session-mode", {"version": 2, "mode": "implement", "scope": scope})
    assert session.status == "implement leases:1 (api)"
    assert "version 6" in resume_from("session-mode", {"version": 6, "mode": "implement"})
    assert (session.status, is_held(api)) == ("plan", False)
    assert "newer treeward" in resume_from("treeward-guard", {"version": 99, "launch": ""})
    assert session.status == "plan"

    (folder := home / "folder").mkdir()
    lazy = {"mode": "implement", "scope": {"kind": "lazy", "originCwd": str(repo)}, "files": [str(notes)]}
    resume_from("session-mode", {"version": 4, **lazy})
    assert session.status == "lazy grants:1"
    resume_from("session-mode", {"version": 5, **lazy, "folders": [str(folder)]})
    assert session.report("/grants")["held"] == [f"{folder}/", str(notes)]

    files = [str(notes), *(f"{notes}{number}" for number in range(8))]
    resume_from(
        "session-mode", {"version": 3, "mode": "implement", "scope": {"kind": "none"}, "files": files}
    )
    assert session.status == "implement grants:9"
    widget = session.events("extension_ui_request", "setWidget")[-1]["widgetLines"]
    assert (widget[0], widget[5:]) == ("grant: ~/notes", ["and 4 more; see /grants"])
    results = session.run(write_file(notes), write_file("new"), shell("touch new"), shell("ls")).results
    assert [result.failed for result in results] == [False, True, True, False]
    assert (notes.exists(), (repo / "new").exists(), is_held(repo)) == (True, False, False)


def test_write_tools_that_pi_session_mode_switched_off_come_back(pi, agents):
    before = pi("--tools", "-write,-edit")
    before.run()
    before.command(f"/save {json.dumps(['session-mode', V1_PLAN])}")
    saved = before.session_file
    before.quit()

    resumed = pi("--session", saved)
    assert "write" not in tools_offered(resumed.run().requests[0])
    resumed.command("/implement")
    assert {"write", "edit"} <= tools_offered(resumed.run().requests[0])


def test_a_session_whose_slot_has_gone_to_another_lease_resumes_guarded(pi, repo):
    slot = treeward("get", "--lease").stdout.strip()
    session = pi(cwd=slot)
    assert f"{slot}/README" in session.refusal(write_file(repo / "README"))
    saved = session.session_file
    session.quit()
    treeward("return", slot)
    assert treeward("get", "--lease").stdout.strip() == slot

    resumed = pi("--session", saved, cwd=slot)
    assert "another lease" in resumed.refusal(shell("touch new"))
