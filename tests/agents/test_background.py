"""Each real host as a background task. They are slow to start, so one session goes through everything."""

import json
import re
import signal

import pytest

from tests.agents.background_desk import BackgroundDesk, edit_json
from tests.agents.test_real_hosts import press_until
from tests.support import commit, wait_until
from tests.support.agents import EVERY_HOST
from tests.support.model import DailyQuota, Hold, Limit, tool
from treeward.agents import delivery

pytestmark = [pytest.mark.slow, pytest.mark.timeout(400)]

TRUST = {
    "pi": "Trust project folder",
    "claude-code": "Yes, I trust",
    "codex": "Trust and continue",
    "gemini": "Do you trust",
    "copilot": "Do you trust",
}
PERMISSION = {
    "pi": "\u2192 Yes",
    "claude-code": "1. Yes",
    "codex": "1. Yes",
    "opencode": "Allow once",
    "gemini": "Allow once",
    "copilot": "1. Yes",
}
# For each host: a variable that moves its conversations, its usual folder, and that folder's new place.
ELSEWHERE = {
    "pi": ("PI_CODING_AGENT_DIR", ".pi/agent", ""),
    "claude-code": ("CLAUDE_CONFIG_DIR", ".claude", ""),
    "codex": ("CODEX_HOME", ".codex", ""),
    "opencode": ("XDG_DATA_HOME", ".local/share", ""),
    "gemini": ("GEMINI_CLI_HOME", ".gemini", ".gemini"),
    "copilot": ("COPILOT_HOME", ".copilot", ""),
}


@pytest.fixture(params=EVERY_HOST)
def desk(agents, request):
    yield (ready := BackgroundDesk(agents, request.param))
    print(ready.describe())  # pytest shows this for a test that failed


def test_a_background_task_from_start_to_resume(desk, home, repo):
    first = starts_behind_a_trust_dialog(desk, home, repo)
    sent = [
        first,
        *takes_messages_as_text(desk),
        *takes_a_message_sent_while_it_works(desk),
        *keeps_a_dialog_open(desk),
        *is_not_done_when_its_user_ends_the_turn(desk),
        *keeps_a_draft_apart(desk),
        *fails_at_a_usage_limit(desk),
        *PARTICULARS.get(desk.host, lambda desk: [])(desk),
    ]
    last = is_resumed_after_a_hang_up(desk)
    said = desk.model.conversation(last)
    assert {each.prompt: said.count(each.prompt) for each in sent} == {each.prompt: 1 for each in sent}
    assert "- fix" in said and not desk.path("ran").exists()
    desk.treeward("stop", "x")
    assert desk.task("x")["state"] == "stopped"


def starts_behind_a_trust_dialog(desk, home, repo):
    """Only this start gets the variable for the host's folder, so a resume must remember it."""
    edit_json(home / ".claude.json", projects={})
    edit_json(home / ".copilot/config.json", trustedFolders=[])
    (home / ".gemini/trustedFolders.json").unlink()
    commit(repo, {".pi/extensions/empty.js": "export default () => {};\n"})
    variable, usual, below = ELSEWHERE[desk.host]
    moved, codex = home / "elsewhere", home / ".codex/config.toml"
    codex.write_text(re.sub(r"\[projects.*\n.*\n", "", codex.read_text()).replace("/.codex/", "/elsewhere/"))
    (moved / below).parent.mkdir(exist_ok=True)
    (home / usual).mkdir(parents=True, exist_ok=True)
    (home / usual).rename(moved / below)
    (home / ".claude.json").rename(moved / ".claude.json")

    turn = desk.model.script()
    # Gemini restarts itself once it is trusted.
    environment = {variable: moved, "GEMINI_CLI_NO_RELAUNCH": ""}
    # Hosts draw their boxes in another way with no colour. The resumed one has colour.
    started = desk.start(f"!touch ran\n{turn.prompt}", env={**environment, "NO_COLOR": "1"})
    if words := TRUST.get(desk.host):
        assert words in started.stderr and words in desk.wait(5) and not turn.requests
        assert desk.task("x")["state"] == "waiting"
        terminal = desk.attach(words)
        if desk.host == "claude-code":
            press_until(terminal, "Down", lambda: "\u276f Yes" in terminal.screen())
        # Copilot's first choice lasts for one session. Gemini's dialog stays on the screen.
        key = "2" if desk.host == "copilot" else "Enter"
        press_until(terminal, key, lambda: words not in (shown := terminal.screen()) or "restart" in shown)
        desk.leave(terminal)
        turn.wait()
    assert desk.wait() == turn.last_words
    return turn


def takes_messages_as_text(desk):
    texts = (
        "/clear {} @README",
        "!touch ran \x1b[201~\r!touch ran\r\n\t{} caf\u00e9 \\",
        "{}" + " word\n" * 400,
    )
    for text in texts:
        turn = desk.model.script()
        assert desk.send(text.format(turn.prompt)) == ""
        assert desk.wait() == turn.last_words
        yield turn


def takes_a_message_sent_while_it_works(desk):
    hold, later = Hold(), Hold()
    turns = desk.model.script(hold), desk.model.script(later)
    desk.send(turns[0].prompt)
    hold.wait()
    assert desk.send(turns[1].prompt) == "it is working"
    hold.release()
    later.wait()
    desk.treeward("wait", "x", "--timeout", "0.1", status=124)
    later.release()
    assert desk.wait() == turns[1].last_words
    return turns


def keeps_a_dialog_open(desk):
    turns = desk.model.script(desk.asking()), desk.model.script()
    desk.send(turns[0].prompt)
    assert "touch asked" in desk.wait(5)
    desk.send(f"1\n{turns[1].prompt}")
    assert "touch asked" in desk.wait(5) and not turns[1].requests and not desk.path("asked").exists()
    desk.answer(PERMISSION[desk.host])
    turns[1].wait()
    assert desk.wait() == turns[1].last_words and desk.path("asked").exists()
    return turns


def is_not_done_when_its_user_ends_the_turn(desk):
    """Pi's dialog is an extension's, and its turn would go on after a refusal."""
    hold = Hold()
    desk.send(desk.model.script(hold if desk.host == "pi" else desk.asking("refused")).prompt)
    hold.wait() if desk.host == "pi" else desk.wait(5)
    terminal = desk.attach(PERMISSION[desk.host] if desk.host != "pi" else "Working")
    press_until(terminal, "Escape", lambda: desk.task("x")["state"] == "idle")
    desk.leave(terminal)
    desk.wait(6)
    assert not desk.path("refused").exists()
    return []


def keeps_a_draft_apart(desk):
    turn, terminal = desk.model.script(), desk.attach("-done")
    terminal.press("-l", "halfway")
    terminal.wait_for("halfway")
    desk.leave(terminal)
    if delivery.has_channel(desk.host):
        assert desk.send(turn.prompt) == ""
    else:
        assert "draft" in desk.send(turn.prompt) and not turn.requests
    terminal = desk.attach("halfway")
    press_until(terminal, "C-u", lambda: "halfway" not in terminal.screen())
    desk.leave(terminal)
    turn.wait()
    assert desk.wait() == turn.last_words and "halfway" not in desk.model.conversation(turn)
    return [turn]


def fails_at_a_usage_limit(desk):
    desk.send(desk.model.script(Limit()).prompt)
    assert "usage limit" in desk.wait(6)
    assert (desk.task("x")["state"], desk.task("x")["outcome"]) == ("idle", "failed")
    turn = desk.model.script()
    desk.send(turn.prompt)
    assert desk.wait() == turn.last_words
    return [turn]


def awaits_its_own_command_but_not_a_server(desk):
    """Nothing in the name of the second server says what it is."""
    desk.path("slow.sh").write_text("until test -e go; do sleep 0.1; done\n")
    desk.path("app.py").write_text("import socket\nsocket.create_server(('127.0.0.1', 0)).accept()\n")
    desk.path("forever.sh").write_text("sleep 1000\n")
    commands = ("sh forever.sh dev", "python3 app.py", "sh slow.sh")
    turn = desk.model.script(*(tool("Bash", command=each, run_in_background=True) for each in commands))
    desk.send(turn.prompt)
    turn.wait()
    meanwhile = desk.model.script()
    desk.send(meanwhile.prompt)
    meanwhile.wait()
    desk.treeward("wait", "x", "--timeout", "1", status=124)
    assert "at work" in desk.treeward("land", "--dry-run", "x", status=None).stderr
    desk.path("go").touch()
    assert desk.wait() == meanwhile.last_words and "task-notification" in json.dumps(meanwhile.requests[-1])
    return [turn, meanwhile]


def waits_at_a_question(desk):
    options = [{"label": each, "description": each} for each in ("red", "blue")]
    question = {"id": "colour", "header": "Colour", "question": "Which colour?", "options": options}
    turn = desk.model.script(tool("request_user_input", questions=[question]))
    terminal = desk.attach("-done")
    terminal.type("/plan")
    terminal.wait_for("Plan mode")
    desk.leave(terminal)
    desk.send(turn.prompt)
    assert desk.wait(5) == "Which colour? (red / blue)"
    desk.answer("to submit answer")
    turn.wait()
    assert desk.wait() == turn.last_words
    return [turn]


def confirms_a_long_paste_and_sees_a_prompt_taken_back(desk):
    assert desk.send("word\n" * 5000) == ""
    desk.wait()
    hold = Hold()
    desk.send(desk.model.script(hold).prompt)
    hold.wait()
    terminal = desk.attach("esc esc")
    terminal.press("Escape")
    terminal.wait_for("again")
    terminal.press("Escape")
    desk.expect("x", "idle")
    desk.leave(terminal)
    return []


def waits_at_a_question_that_fires_no_hook(desk):
    desk.send(desk.model.script(DailyQuota()).prompt)
    assert "Usage limit reached" in desk.wait(5)
    turn = desk.model.script()
    assert desk.send(turn.prompt) and not turn.requests
    desk.answer("2. Stop", "2")
    turn.wait()
    assert desk.wait() == turn.last_words
    return [turn]


PARTICULARS = {
    "gemini": waits_at_a_question_that_fires_no_hook,
    "claude-code": awaits_its_own_command_but_not_a_server,
    "codex": waits_at_a_question,
    "copilot": confirms_a_long_paste_and_sees_a_prompt_taken_back,
}


def is_resumed_after_a_hang_up(desk):
    """First the terminal that is attached goes, which changes nothing. Then the task's own does."""
    terminal = desk.attach("-done")
    desk.agents.kill(terminal.pid, signal.SIGHUP)
    wait_until(lambda: terminal.pid is None)
    assert desk.task("x")["state"] == "idle"
    processes = desk.agents.processes().items()
    [server] = [pid for pid, words in processes if "new-session" in words and "task" in words]
    desk.agents.kill(server)
    desk.expect("x", "stopped")

    desk.treeward("resume", "x", "-d")
    desk.expect("x", "idle")
    desk.treeward("stop", "x")
    turn = desk.model.script()
    assert desk.send(f"- fix {turn.prompt}") == ""
    assert desk.wait() == turn.last_words
    return turn
