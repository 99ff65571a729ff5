"""Sends each real host 100 messages, at every kind of moment. None may be lost, doubled or answer a dialog.

Only `make soak` runs this. SOAK_MESSAGES sets another number.
"""

import os
import random
import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.agents.conftest import agents  # noqa: F401 - a fixture
from tests.agents.test_background import PERMISSION, desk  # noqa: F401 - a fixture
from tests.faults.invariants import SOAK
from tests.support.model import Hold

pytestmark = [pytest.mark.slow, pytest.mark.timeout(3600)]
__test__ = bool(SOAK)

COUNT = int(os.environ.get("SOAK_MESSAGES", "100"))
TEXTS = ("{}", "1\n{}", "y {}", "/clear {}", "!touch ran; {}", "- {} @src", "{}\n\n\tcaf\u00e9\na\nb\nc\n")


class Session:
    def __init__(self, at):
        self.desk, self.turns, self.random = at, [], random.Random(at.host)

    def message(self, *steps):
        self.turns.append(self.desk.model.script(*steps))
        return self.random.choice(TEXTS).format(self.turns[-1].prompt)

    def idle(self):
        self.desk.send(self.message())

    def in_a_row(self):
        """Each comes about when the turn before it ends."""
        for _ in range(4):
            self.desk.send(self.message())
            time.sleep(self.random.random() / 5)

    def at_once(self):
        with ThreadPoolExecutor() as senders:
            list(senders.map(self.desk.send, [self.message() for _ in range(3)]))
        self.desk.wait()
        self.idle()

    def working(self):
        self.desk.send(self.message(hold := Hold()))
        hold.wait()
        self.desk.send(self.message())
        self.desk.send(self.message())
        hold.release()

    def at_a_dialog(self):
        """The first comes as the dialog is about to open."""
        name = f"asked-{len(self.turns)}"
        self.desk.send(self.message(self.desk.asking(name)))
        self.desk.send(self.message())
        assert name in self.desk.wait(5)
        self.desk.send(self.message())
        time.sleep(1)  # in which a wrong paste would land
        assert name in self.desk.wait(5) and not self.desk.path(name).exists()
        self.desk.answer(PERMISSION[self.desk.host])
        self.turns[-1].wait()
        assert self.desk.path(name).exists()

    def stopped(self):
        self.desk.treeward("stop", "x")
        self.desk.send(self.message())
        self.desk.send(self.message())


def test_every_message_arrives_once(desk):  # noqa: F811
    session = Session(desk)
    desk.start(session.message())
    moments = [session.idle, session.in_a_row, session.at_once, session.working, session.at_a_dialog]
    while len(session.turns) < COUNT:
        for moment in session.random.sample([*moments, session.stopped], 6):
            assert desk.wait() == session.turns[-1].last_words
            if len(session.turns) < COUNT:
                moment()
    assert desk.wait() == session.turns[-1].last_words
    arrived = re.findall(r"script-\d+-go", desk.model.conversation(session.turns[-1]))
    assert sorted(arrived) == sorted(each.prompt for each in session.turns)
    assert all(each.finished.is_set() for each in session.turns) and not desk.path("ran").exists()
