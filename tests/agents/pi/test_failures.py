"""A guard that fails leaves real Pi guarded, and says why."""

import json
import signal

import pytest

from tests.agents.pi.driver import guard_processes, is_held, own_copy, tools_offered
from tests.support import run, wait_until
from tests.support.agents import NODE, program
from tests.support.model import Hold, shell, tool, write_file
from treeward.agents.pi import SHIM


def test_a_killed_child_guards_the_session_until_the_user_says_otherwise(pi, guarded, repo):
    session, hold = pi("--implement"), Hold()
    script = session.begin(hold, write_file("new"), shell("touch new"), shell("cat README"))
    hold.wait()
    guarded.kill(*guard_processes(guarded))
    wait_until(lambda: not is_held(repo))
    hold.release()
    session.settle()

    assert [result.failed for result in script.results] == [True, True, False]
    assert "SIGKILL" in script.results[1].text
    assert (session.status, (repo / "new").exists(), is_held(repo)) == ("lost", False, False)
    assert "SIGKILL" in session.notices[-1]
    session.command("/again")
    assert session.status == "plan"
    session.command("/implement")
    session.run(write_file("new"))
    assert (repo / "new").exists()


def test_a_child_that_hangs_is_given_up(pi, guarded, repo, home):
    shim = own_copy(home, "index.js")
    shim.write_text(shim.read_text().replace("seconds = PATIENCE_SECONDS", "seconds = 4"))
    session, hold = pi("--implement"), Hold()
    script = session.begin(hold, write_file("new"))
    hold.wait()
    guarded.kill(*guard_processes(guarded), signal.SIGSTOP)
    hold.release()
    session.settle()
    assert "no answer" in script.results[0].text
    assert (session.status, (repo / "new").exists(), is_held(repo)) == ("lost", False, False)


def break_command(home, command):
    manifest = own_copy(home, "package.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"treeward": {"command": command}}))


@pytest.mark.parametrize("reason", ["ENOENT", "No module named gone", "another release"])
def test_a_child_that_cannot_start_leaves_only_reading(guarded, home, repo, wheel_python, reason):
    if reason == "another release":
        shim = own_copy(home, "channel.js")
        shim.write_text(shim.read_text().replace("PROTOCOL = ", "PROTOCOL = 100"))
    else:
        break_command(home, [str(home / "gone" if reason == "ENOENT" else wheel_python), "-m", "gone"])
    script = guarded.model.script([write_file("new"), shell("touch new"), tool("read", path="README")])
    assert reason in guarded.headless("pi", script.prompt).wait().stderr
    assert [result.failed for result in script.results] == [True, True, False]
    assert all(reason in result.text and "treeward setup pi" in result.text for result in script.results[:2])
    assert "write" not in tools_offered(script.requests[0])
    assert not (repo / "new").exists()


@pytest.mark.parametrize("off", ["0", "False"])
def test_switching_the_guard_off_needs_no_child(guarded, home, repo, off):
    break_command(home, [str(home / "gone")])
    script = guarded.model.script(write_file("new"))
    assert "unguarded" in guarded.headless("pi", script.prompt, env={"TREEWARD_GUARD": off}).wait().stderr
    assert (repo / "new").exists()


def test_a_child_that_hangs_after_a_question_is_given_up():
    program("pi")
    child = """read -r _; echo '{"ask": 0, "during": 0, "method": "idle"}'; exec sleep 100"""
    code = f"""
        import {{ Channel }} from {json.dumps(f"{SHIM}/channel.js")};
        const channel = new Channel(["sh", "-c", {json.dumps(child)}], {{}}, () => {{}});
        await channel.request("check", {{}}, {{ idle: () => true }}, 1).catch((e) => console.log(e.message));
    """
    assert "no answer" in run(NODE, "--input-type=module", input=code).stdout
