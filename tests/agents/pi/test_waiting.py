"""Waiting for another writer, in real Pi."""

import os

import pytest

from tests.agents.pi.driver import is_held, own_copy, say_yes
from tests.support import wait_until
from tests.support.model import write_file
from treeward import writers


@pytest.fixture
def neighbour(repo):
    lock = writers.WriterLock(str(repo), "a neighbour", os.getpid())
    yield lock
    lock.release()


def test_implement_waits_for_as_long_as_it_is_told(pi, neighbour, repo, home):
    shim = own_copy(home, "index.js")  # a wait may outlast the time that a silent child is given
    shim.write_text(shim.read_text().replace("seconds: 120", "seconds: 4"))
    session = pi()
    assert "after 4.5 s" in session.command("/implement --wait 4.5")
    assert session.status == "conflict"
    session.command("/plan")
    before = len(session.notices)
    session.program.send({"type": "prompt", "message": "/implement --wait"})
    wait_until(lambda: any("Waiting, since" in notice for notice in session.notices[before:]))
    neighbour.release()
    wait_until(lambda: session.status == "implement leases:1 (app)")


def test_a_first_write_offers_a_wait_which_can_be_declined_or_stopped(guarded, neighbour, repo):
    terminal = guarded.interactive("pi", ready="\nlazy")

    def attempt():
        script = guarded.model.script(write_file("new"))
        terminal.type(script.prompt)
        assert "a neighbour" in terminal.wait_for("for the other writer?")
        return script

    def start_again(script):
        terminal.wait_for(script.last_words)
        terminal.type("/lazy")
        terminal.wait_for("\nlazy")

    script = attempt()
    terminal.press("Enter")
    assert "held by a neighbour" in script.wait()[0].text
    start_again(script)

    script = attempt()
    say_yes(terminal)
    terminal.wait_for("Stop waiting")
    terminal.press("Escape")
    assert "stopped the wait" in script.wait()[0].text and not (repo / "new").exists()
    start_again(script)

    script = attempt()
    say_yes(terminal)
    terminal.wait_for("Stop waiting")
    neighbour.release()
    assert not script.wait()[0].failed and (repo / "new").exists() and is_held(repo)
    assert "Stop waiting" not in terminal.wait_for(script.last_words)
