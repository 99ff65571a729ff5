"""A day's work from the screen, in tmux, with real agents."""

import time

import pytest

from tests.agents.background_desk import BackgroundDesk
from tests.agents.conftest import agents  # noqa: F401
from tests.agents.test_real_hosts import press_until
from tests.support import wait_until
from tests.support.pool import land
from tests.tasks.support import subjects
from treeward.cli.dashboard.app import HASTE


@pytest.mark.slow
def test_start_two_answer_one_sync_land_and_push(agents, repo):  # noqa: F811
    desk = BackgroundDesk(agents, "claude-code")
    BackgroundDesk(agents, "pi")
    screen = agents.terminal("treeward", "list", "--watch")

    def ask(key, question, *entries):
        screen.press(key)
        screen.wait_for(question)
        if key not in "nm":
            time.sleep(HASTE)  # a quicker answer counts as part of a word
            screen.press("y")
        for entry in entries:
            screen.type(entry)

    screen.wait_for("No tasks yet")
    asking, plain = agents.model.script(desk.asking("first")), agents.model.script()
    ask("n", "Start a task", "one", asking.prompt, "claude")
    screen.wait_for("It asks:")
    screen.press("Enter")
    screen.wait_for("Ctrl-Z leaves")
    screen.wait_for("1. Yes")
    press_until(screen, "Enter", lambda: "1. Yes" not in screen.screen())
    screen.press("C-z")
    screen.wait_for("Its last answer:")
    screen.wait_for("uncommitted")

    land(repo, {"later": "x"}, "Later")
    ask("s", "rebase one")
    screen.wait_for("Synced one")
    ask("p", "Push one", "First")
    screen.wait_for("Pushed one")
    wait_until(lambda: "uncommitted" not in screen.screen())
    ask("l", "Land one")
    screen.wait_for("Landed one")
    assert subjects(repo) == ["First", "Later"]

    ask("n", "Start a task", "two", plain.prompt, "pi")
    screen.wait_for(plain.last_words)
    message = agents.model.script()
    ask("m", "Send to two", message.prompt)
    screen.wait_for(message.last_words)
    ask("x", "Stop the agent of two")
    screen.wait_for("Stopped two")
