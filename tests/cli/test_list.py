"""How `list` looks, in a pipe and on a terminal."""

import os
import re
import shutil
import sys

import pytest
from rich.cells import cell_len
from rich.console import Console

from tests.support import make_repo, run, treeward, write
from tests.support.pool import land
from tests.support.terminal import Terminal
from tests.tasks.support import committing, start
from treeward.cli.render import task_rows, task_table
from treeward.pool import activity
from treeward.pool.record import now
from treeward.process import identity
from treeward.tasks.listing import TaskStatus
from treeward.tasks.pull_requests.last_seen import PullRequest
from treeward.tasks.states import LOOKS

LONG = "feature/a-very-long-name-that-goes-on-and-on-and-on-and-ends-here"


def report(path, state):
    """As an agent's hook would, with this process as the agent."""
    said = activity.Activity("claude-code", "session", identity.identify(os.getpid()), state)
    activity.write(str(path.parent), "agent", said)


def on_a_terminal(spawn, *flags, columns=80):
    # readline, which pytest loads, exports a COLUMNS that os.environ does not show.
    terminal = Terminal(spawn, "treeward", "list", *flags, columns=columns, env=os.environ)
    assert terminal.finish() == 0, terminal.seen
    return terminal.seen


def uncoloured(shown):
    return re.sub(r"\x1b\[[\d;]*m", "", shown).splitlines()


@pytest.fixture(autouse=True)
def xterm(home, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")


def test_a_pipe_gets_one_plain_row_for_each_task(repo):
    start("a", committing("same", "one"))
    report(start("b", "echo two > same"), "waiting")
    rows = [re.sub(r"  \d+[sm]  ", "  AGE  ", row) for row in treeward("ls").stdout.splitlines()]
    assert rows == [
        "b  waiting  claude-code  uncommitted  ahead:0  behind:0  +1  -0  AGE  (conflicts with a in same)",
        "a  stopped  -  committed  ahead:1  behind:0  +1  -0  AGE  (conflicts with b in same)",
    ]


def test_with_no_tasks_it_says_how_to_start_one(repo):
    result = treeward("list")
    assert result.stdout == "" and "treeward run NAME" in result.stderr


def test_the_table_fits_and_lines_up_at_any_width(repo, spawn):
    for name in (LONG, "修正/ログイン"):
        start(name, committing("README", name))
    report(start("z"), "waiting")
    land(repo, {"README": "theirs\n"})
    for columns in (44, 60, 80, 120):
        lines = uncoloured(on_a_terminal(spawn, columns=columns))
        assert max(map(cell_len, lines)) <= columns
        assert "1 waiting for you" in lines[0] and lines[3].startswith("z ")
        assert len({cell_len(line.partition("○")[0]) for line in lines if "○ stopped" in line}) == 1
        assert "    conflicts with main in README" in lines
        assert any(line.startswith("feature/") and "here  " in line for line in lines)
    assert re.fullmatch(rf"{LONG} +○ stopped +committed +↑1 ↓1 +\+1 -1 +\d+[sm]", lines[4])


def test_failures_answers_and_requests_show_in_the_table_and_the_rows():
    def task(name, state="stopped", **fields):
        return TaskStatus(name, name, None, 0, "", now(), state, base="main", **fields)

    red = PullRequest(7, "", "open", "failed", "approved", now())
    listed = [
        task("broke", outcome="failed", message="No \x1b[2Jcredit\nmore", unread=True),
        task("red", pr=red),
        task("fixing", "working", pr=red),
        task("answered", "idle", outcome="done", message="All done", unread=True),
        task("read", "idle", outcome="done", message="Old news", pr=red._replace(state="merged")),
        task("gone", landed=True),
        task("later", "queued"),
    ]
    title, _, _, *rows = task_table.lines(Console(width=100), [task_rows.Listing("/app", listed)])
    assert re.fullmatch(r"/app  7 tasks on main, 2 need you, PRs seen \d+s ago", title.plain)
    assert [re.sub(r" +none +\d+s|(?<=\S) +", " ", row.plain).rstrip() for row in rows] == [
        "broke ✗ failed unread",
        "    No \\x1b[2Jcredit",
        "red ○ stopped  #7 ✗ approved",
        "    checks failed, approved; to have its agent address that: treeward pr red --fix",
        "fixing ▸ working  #7 ✗ approved",
        "answered ● idle unread",
        "    All done",
        "read ● idle  #7 merged",
        "gone ✓ landed",
        f"later {LOOKS['queued'].mark} queued",
    ]
    rows = {each.name: task_rows.plain(each, repository=False) for each in listed}
    assert rows["broke"].endswith("(failed)  (unread)") and rows["gone"].endswith("(landed)")


def test_users_text_stays_text(repo, spawn, monkeypatch):
    for name in ("a", "b"):
        write(start(name), {"[red]:smile:\x1b[2J\n": name})
    assert len(treeward("list").stdout.splitlines()) == 2
    assert "\x1b[33m" in on_a_terminal(spawn)
    monkeypatch.setenv("NO_COLOR", "1")
    shown = on_a_terminal(spawn)
    assert r"in [red]:smile:\x1b[2J\n" in shown and not re.search(r"\x1b\[(2J|[\d;]*3\dm)", shown)


def test_all_shows_each_repository_and_a_task_that_cannot_be_read(repo, home, spawn):
    start("here")
    shutil.rmtree(start("there", cwd=make_repo(home / "other", origin=None)))
    shown = "\n".join(uncoloured(on_a_terminal(spawn, "--all")))
    assert re.search(r"~/other  1 task.*\n\n.*\nthere .* unknown .*\n    \S", shown) and "\nhere " in shown


def test_json_does_not_load_rich(repo):
    start("x")
    loaded = run(sys.executable, "-X", "importtime", "-m", "treeward", "list", "--json").stderr
    assert "treeward.tasks.listing" in loaded and " rich" not in loaded
