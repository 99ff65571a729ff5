"""Prompts, screens and delivery, at the moments that a real host cannot be made to show on demand."""

import os
import threading

import pytest

from tests.support import write
from treeward.agents import delivery, prompting, screens, states
from treeward.agents.claude_code import background_work
from treeward.errors import TreewardError
from treeward.pool import activity, bell, locate
from treeward.pool.activity import IDLE, WAITING, WORKING

RULE = "\u2500" * 20
DIALOG = f"{RULE}\n Run it?\n \u276f 1. Yes\n   2. No\n"


def box(typed, marker="\u276f"):
    return f"{marker} an earlier prompt\nits answer\n{RULE}\n{marker} {typed}\n{RULE}\n  a footer\n"


class Host:
    """Claude Code's box and prompt hook. `on_paste` stands for what happens just after a paste."""

    def __init__(self, slot, on_paste=None, deaf_to=0):
        self.shown, self.keys, self._pasted = box(""), [], ""
        self._slot, self._on_paste, self._deaf_to = slot, on_paste, deaf_to
        self.report(IDLE)

    def report(self, state, prompt=""):
        states.Reporter(self._slot, "claude-code", "one", os.getpid()).arrive(
            state, self._slot, prompt=prompt
        )

    def screen(self, styled=False):
        return self.shown

    def paste(self, text):
        self.keys.append("paste")
        self._pasted, self.shown = text, box(text)
        if self._on_paste:
            self._on_paste(self)

    def press(self, key):
        self.keys.append(key)
        if self.keys.count("Enter") > self._deaf_to:
            self.shown = box("")
            self.report(WORKING, self._pasted)

    def deliver(self, text="Go on", patience=0.5):
        return delivery.deliver(self._slot, "claude-code", text, self, patience)


@pytest.fixture
def slot(tmp_path):
    write(tmp_path, {f"1/{locate.RECORD}": ""})
    return str(tmp_path / "1")


def show(screen):
    return lambda host: setattr(host, "shown", screen)


OBSTACLES = {
    "a dialog": show(DIALOG),
    "a dialog that only the hook has told of": lambda host: host.report(WAITING),
    "typing": show(box("Go on and rm -rf")),
    "shell mode": show(box("Go on", "!")),
    "copy mode": show(""),
}


@pytest.mark.parametrize("obstacle", OBSTACLES.values(), ids=OBSTACLES)
def test_nothing_is_pasted_into_an_obstacle_and_no_enter_follows_one(slot, obstacle):
    obstacle(host := Host(slot))
    assert (host.deliver().outcome, host.keys) == (delivery.LATER, [])
    host = Host(slot, obstacle)
    assert (host.deliver().outcome, host.keys) == (delivery.UNSURE, ["paste"])


def test_a_message_waits_for_a_subagent_but_not_for_a_background_command(slot):
    host = Host(slot)
    states.Reporter(slot, "claude-code", "one", os.getpid()).update(WORKING, paused=True)
    (helper := states.Reporter(slot, "claude-code", "one", os.getpid(), "helper")).arrive(WORKING, slot)
    assert (host.deliver().outcome, host.keys) == (delivery.LATER, [])
    helper.update(activity.STOPPED)
    assert host.deliver(patience=30).outcome == delivery.TAKEN


def test_an_enter_that_is_ignored_is_repeated_but_never_the_paste(slot):
    host = Host(slot, deaf_to=1)
    assert (host.deliver(patience=30).outcome, host.keys) == (delivery.TAKEN, ["paste", "Enter", "Enter"])


def test_only_that_text_and_only_since_then_confirms_a_message(slot):
    host = Host(slot)
    first = host.deliver(patience=30)
    assert not prompting.taken(slot, "Go on", first.since).ended
    assert prompting.taken(slot, "Go", first.since) is None
    host.report(IDLE)
    host.report(WORKING, "<task-notification>Go on</task-notification>")
    assert prompting.taken(slot, "Go on", first.since).ended
    assert Host(slot, deaf_to=9).deliver().outcome == delivery.UNSURE
    [stored] = os.scandir(activity.directory(slot))
    assert stored.stat().st_mode & 0o077 == 0


def test_a_message_that_no_extension_picks_up_is_withdrawn(slot):
    states.Reporter(slot, "pi", "one", os.getpid()).arrive(IDLE, slot, listens=True)
    assert delivery.deliver(slot, "pi", "Go on", None, 0.1).outcome == delivery.LATER
    assert len(os.listdir(activity.directory(slot))) == 1


@pytest.mark.parametrize(
    ("host", "screen", "draft"),
    [
        ("claude-code", box("\x1b[7mr\x1b[0;2mun the tests\x1b[0m"), ""),
        ("claude-code", box("\x1b[7mr\x1b[0m"), "r"),
        ("claude-code", box("\x1b[38;5;2mgreen\x1b[38;2;2;2;2m"), "green"),
        ("claude-code", box("\n  below an empty line"), "below an empty line"),
        ("claude-code", box("") + DIALOG, None),
        ("codex", box("\x1b[2mAsk Codex\x1b[0m", "\x1b[1m\u203a\x1b[0m"), ""),
        ("codex", "\n\u203a \x1b[2mAsk Codex\x1b[0m\n\n  a footer\n", ""),
        ("codex", "\n\u203a\n\n  below\n\n  a footer\n", "below"),
        ("codex", box("1. Trust", "\x1b[1;7m\u203a"), None),
        ("gemini", box("\x1b[7m \x1b[0m Type your message or @path/to/file", " *"), ""),
    ],
)
def test_a_hint_is_told_from_a_draft_and_a_box_from_a_dialog(host, screen, draft):
    assert screens.draft(host, screen) == draft
    assert bool(screens.dialog(host, screen)) == (draft is None)


def test_a_prompt_is_never_an_option_a_subcommand_or_a_command():
    assert prompting.with_prompt(["claude", "--add-dir", "a"], "doctor")[3:] == ["--", "doctor "]
    assert prompting.with_prompt(["copilot"], "--help")[1:] == ["--interactive=--help"]
    assert [prompting.as_text(each) for each in (" \n!ls", "@a", "Exit", "exit now")] == [
        *("Message: !ls", "Message: @a", "Message: Exit", "exit now")
    ]
    for bad in (" \n", "x" * 200_000):
        with pytest.raises(TreewardError):
            prompting.with_prompt(["pi"], bad)


@pytest.mark.parametrize(
    ("commands", "paused", "doubtful"),
    [
        (
            ("npm run dev", "cd web; pnpm start", "jest --watch", "tail -f build.log", "docker compose up"),
            0,
            0,
        ),
        (("cd server && npm test", "pytest tests/server", "npm run build:dev", "make check"), 1, 0),
        (("python app.py", "sleep 60", "node server.js"), 1, 1),
    ],
)
def test_a_server_is_told_from_a_command_that_ends(commands, paused, doubtful):
    for command in commands:
        found = background_work.details([{"type": "shell", "status": "running", "command": command}])
        assert found == {"paused": paused, "doubtful": [command] * doubtful}, command


def test_a_report_wakes_every_listener_and_a_dead_one_is_swept(slot):
    with bell.Listener(slot) as one, bell.Listener(slot) as other:
        os.mkfifo(dead := f"{bell.directory(slot)}/dead")
        assert not one.wait(0)
        (reporting := threading.Thread(target=Host, args=[slot])).start()
        assert one.wait(60) and other.wait(60) and not one.wait(0)
        reporting.join()
        assert not os.path.exists(dead)
    assert not os.path.exists(bell.directory(slot))
