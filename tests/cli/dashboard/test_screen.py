import re

import pytest
from textual import events

from tests.background import support as background
from tests.cli.dashboard.support import piloted, report, watching
from tests.support import git, make_repo, require, run, treeward, write
from tests.support.pool import configure_user, land, rescued_files
from tests.tasks.support import committing, start, subjects, tasks
from treeward.cli.dashboard import fleet


@piloted
async def test_the_chosen_task_stays_chosen_and_a_key_never_hits_another(repo, monkeypatch):
    monkeypatch.setattr(fleet, "_SHORTEST_PAUSE", 1000)  # so that no change is found by a look of routine
    paths = {name: start(name, committing(name)) for name in ("one", "two")}
    child = start("child", committing("two", "other"), "--base", "one")
    async with watching() as screen:
        assert [screen.row_of(name) for name in ("one", "child", "two")] == [2, 3, 4]
        assert "└ child" in screen.text()
        await screen.press("down", "down")
        report(paths["two"], "waiting", "May I?")
        await screen.until(lambda: screen.row_of("two") == 2)
        assert (screen.chosen(), screen.rings) == ("two", 1)
        await screen.shows("It asks:")
        report(paths["two"], "idle")
        report(child, "waiting")
        await screen.until(lambda: screen.row_of("one") == 2)  # the stack rises with its child
        assert screen.chosen() == "two"
        await screen.press("l")
        treeward("return", "--force", "two")
        start("two", committing("unready"))
        await screen.until(lambda: screen.pilot.app._list.current is None)
        await screen.agree()
        await screen.shows("nothing was done")
        await screen.agree("l")
        await screen.shows("No task is chosen")
    assert subjects(repo) == []


@piloted
async def test_a_message_for_a_task_that_has_ended_meanwhile_is_not_lost(repo):
    start("one")
    async with watching() as screen:
        await screen.press("m", *"words")
        treeward("return", "one")
        await screen.until(lambda: screen.pilot.app._list.current is None)
        await screen.press("enter")
        await screen.shows("nothing was done. You wrote:\nwords")


@piloted
async def test_an_answer_counts_only_for_what_was_asked(repo):
    start("parent", committing("a"))
    child = start("child", committing("b"), "--base", "parent")
    async with watching() as screen:
        await screen.press("down", "l")
        await screen.shows("Land child on parent")
        treeward("land", "parent")
        await screen.until(lambda: screen.pilot.app._list.current.base == "main")
        await screen.agree()
        await screen.shows("child has changed since you were asked")
        await screen.press("escape", "X")
        report(child, "working")
        await screen.until(lambda: screen.pilot.app._list.current.state == "working")
        await screen.agree()
        await screen.shows("child has changed since you were asked")
        await screen.press("X")
        await screen.shows("It is working, and all that runs")
    assert subjects(repo) == ["Change a"] and list(tasks()) == ["child"]


@pytest.mark.parametrize(("size", "view"), [((80, 24), "o"), ((50, 40), "o"), ((160, 50), "")])
@piloted
async def test_a_command_that_takes_several_rows_can_be_copied(home, monkeypatch, size, view):
    monkeypatch.chdir(repo := make_repo(home / "app"))
    start("one", committing("a"))
    async with watching(size) as screen:
        await screen.agree("l")
        await screen.shows("land one  done")
        await screen.press(*view)
        await screen.pilot.pause()
        shown = "\n".join(strip.text for strip in screen.strips())
    copied = re.search(r"To undo: ((.*\\\n)+.*)", shown)
    run("sh", "-ec", copied[1])
    assert (subjects(repo), subjects(repo, "one")) == ([], ["Change a"])


@piloted
async def test_landing_asks_shows_its_progress_and_leaves_the_screen_alive(repo, home):
    configure_user(home, '[hooks]\npre_land = ["echo checking; until [ -e ~/go ]; do sleep 0.02; done"]')
    start("one", "echo new > new")
    start("two", committing("two"))
    async with watching() as screen:
        await screen.press("down", "l", "enter")
        assert "Land two" not in screen.text()
        await screen.agree("l")
        await screen.shows("checking")
        await screen.press("c")
        await screen.shows("land two  interrupted")
        await screen.press("up")
        await screen.agree("l")
        await screen.type("--not a flag")
        await screen.shows("checking")
        await screen.press("d")
        await screen.shows("+new")
        assert subjects(repo) == []
        (home / "go").touch()
        await screen.shows("Landed one on main")
    assert subjects(repo) == ["--not a flag"]


@pytest.mark.parametrize("word", ["ls", "pwd", "python", "lynx"])
@piloted
async def test_a_command_meant_for_a_shell_is_no_commit_message(repo, word):
    start("one", "echo half > new")
    async with watching() as screen:
        for key in word:
            screen.pilot.app.post_message(events.Key(key, key))
        await screen.pilot.pause()
        assert "Message for" not in screen.text()
        await screen.press("escape")
        await screen.agree(word[0])
        await screen.shows("Message for")


@piloted
async def test_syncing_parking_publishing_and_returning(repo):
    path = start("one", f"{committing('one')}; echo unsaved > notes")
    moved = land(repo, {"later": "x"})
    async with watching() as screen:
        await screen.agree("s")
        await screen.shows("Synced one")
        assert git(path, "rev-parse", "HEAD~") == moved
        await screen.agree("p")
        await screen.type("The notes")
        await screen.shows("Pushed one")
        assert subjects(repo.parent / "origin.git", "one")[0] == "The notes"
        write(path, {"more": "unsaved"})
        await screen.agree("P")
        await screen.shows("· parked")
        await screen.press("X")
        await screen.shows("goes to a rescue")
        await screen.agree()
        await screen.shows("No tasks yet. Press n")
        await screen.press("d", "tab", "home")
        await screen.shows("Synced one")
    assert rescued_files() == {"more": "unsaved"}


@pytest.mark.parametrize("size", [(80, 24), (200, 50), (30, 10)])
@piloted
async def test_what_agents_and_files_say_stays_text(repo, size):
    words = "[bold red]x[/] [@click=app.quit]\x1b[2J"
    path = start("one", "seq 200 > long")
    write(path, {"a": f"{words}\n"})
    report(path, "waiting", words)
    async with watching(size) as screen:
        for key in "ad":
            await screen.press(key)
            await screen.shows("[bold red]x[/]" if size[0] > 30 or key == "a" else "a ")
            assert "\x1b" not in screen.text()
        await screen.press("end")
        await screen.shows("+200")
        await screen.press("question_mark")
        await screen.shows("choose a")


@piloted
async def test_the_mouse_a_filter_and_every_repository(repo):
    start("alpha", committing("same", "1"))
    start("beta", committing("same", "2"))
    start("gamma", committing("own"), cwd=make_repo(repo.parent / "other", origin=None))
    async with watching((100, 30), everywhere=True) as screen:
        assert "conflicts with beta in same" in screen.text()
        assert "/other" in screen.text()
        await screen.press("slash", *"alp", "enter")
        await screen.until(lambda: "/other" not in screen.text())
        await screen.press("escape")
        await screen.shows("gamma")
        await screen.pilot.click(offset=(5, screen.row_of("gamma")))
        tabs = next(number for number, line in enumerate(screen.lines()) if "d diff" in line)
        await screen.pilot.click(offset=(screen.lines()[tabs].index("d diff"), tabs))
        await screen.shows("+++ b/own")
        await screen.press("l")
        await screen.shows("/other:")
        await screen.press("n")
        await screen.agree("l")
        await screen.shows("Landed gamma")
        await screen.press("slash", *"bet", "enter")
        await screen.until(lambda: screen.chosen() == "beta")
        assert not any(line.startswith("  alpha") for line in screen.lines())
        await screen.press("escape")
        await screen.shows("\n  alpha")


@piloted
async def test_syncing_all_needs_no_chosen_task(repo):
    start("one", committing("a"))
    start("two", committing("b"))
    async with watching() as screen:
        await screen.agree("l")
        await screen.until(lambda: not screen.chosen())
        await screen.agree("S")
        await screen.shows("sync --all  done")
    assert subjects(repo, "two") == ["Change b", "Change a"]


@piloted
async def test_starting_messaging_watching_and_stopping_an_agent(repo, home, monkeypatch, request):
    require("tmux")
    monkeypatch.setenv("PATH", background.install_stand_in(home))
    request.addfinalizer(lambda: background.end_servers(home))
    async with watching() as screen:
        await screen.press("n")
        await screen.type("--fresh", "- first\nsecond line", "")
        await screen.shows("failed")
        await screen.press("n")
        await screen.type("one", "", "")  # the prompt is offered again
        await screen.shows("Did: - first")
        assert tasks()["one"]["unread"]
        await screen.press("down")
        await screen.until(lambda: "unread" not in screen.text())
        await screen.press("m")
        await screen.type("ask make deploy")
        await screen.shows("It asks:")
        await screen.press("v")
        await screen.shows("1. Yes")
        await screen.agree("x")
        await screen.shows("Stopped one")
    assert background.heard("prompt") == ["- first\nsecond line", "ask make deploy"]
    assert background.heard("approved") == []
