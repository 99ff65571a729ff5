"""Tags, the spare list and teardown, as the pool uses them."""

import os
import subprocess
import sys

import pytest

from tests.support import require, require_pid_namespace, run
from treeward.errors import ProcessUnknown
from treeward.process import spare, table, tags, terminate


@pytest.fixture
def start(spawn):
    """Start a shell that waits, under any name and arguments, and return its entry."""

    def started(name="sh", *arguments, script="", **options):
        argv = (name, "-c", f"{script}\necho; read _", "sh", *arguments)
        child = spawn(*argv, executable="/bin/sh", stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)
        child.stdout.readline()
        return table.read(child.pid)

    return started


def test_tags_nest_and_match_whole(start):
    environment = tags.tagged(tags.tagged({}, "slot-10"), "run")
    assert tags.tagged(environment, "run") == {"TREEWARD_TAGS": "slot-10:run"}
    pid = start(env=environment).pid
    assert [tags.carries(pid, tag) for tag in ("slot-10", "run", "slot-1", "")] == [True, True, False, False]


@pytest.mark.parametrize(
    ("argv", "spared"),
    [
        (["/usr/bin/ssh-agent"], True),
        (["/opt/google/chrome/chrome", "https://example.invalid/"], True),
        (["/Applications/Visual Studio Code.app/Contents/MacOS/Electron"], True),
        (["/opt/google/chrome/chrome", "--headless=new"], False),
        (["/opt/google/chrome/chrome", "--type=renderer"], False),
        (["/Applications/Firefox.app/Contents/MacOS/firefox", "-headless"], False),
        (["/Applications/Xcode.app/Contents/Developer/usr/bin/make"], False),
        (["watcher /home/me/code"], False),
        (["tail", "tmux"], False),
        (["tmuxinator"], False),
    ],
)
def test_the_default_spare_list(start, argv, spared):
    process = start(*argv)
    assert spare.without_spared([process], spare.SHARED) == ([] if spared else [process])


@pytest.mark.parametrize(
    ("name", "arguments", "spared"),
    [
        ("ssh", ["ssh: /home/me/.ssh/control-git@host [mux]"], True),
        ("ssh", ["ssh", "-N", "-L", "80:localhost:80", "host"], False),
        ("2.1.358", ["/home/me/.local/share/claude/versions/2.1.358", "daemon", "run"], True),
        ("claude", ["claude", "-p", "daemon", "run"], False),
        ("server", ["./server", "daemon", "run"], False),
    ],
)
def test_a_shared_daemon_is_told_from_the_programs_other_processes(
    start, monkeypatch, name, arguments, spared
):
    process = start()
    process.name = name
    monkeypatch.setattr(table, "arguments", lambda pid: arguments)
    assert spare.without_spared([process], spare.SHARED) == ([] if spared else [process])


def test_a_headless_browser_is_spared_when_asked_for_by_name(start):
    assert spare.without_spared([start("chrome", "--headless")], [*spare.SHARED, "chrome"]) == []


def test_a_tmux_server_spares_its_panes_only_when_it_is_selected(sleepers):
    tmux = (require("tmux"), "-S", "socket", "-f", os.devnull)
    run(*tmux, "new-session", "-d", f"{sleepers.orphan('job')}; exec {sleepers.program} pane")
    server = table.read(int(run(*tmux, "display-message", "-p", "#{pid}").stdout))
    try:
        inside = [sleepers.find("pane"), sleepers.find("job")]
        assert spare.without_spared([server, *inside], spare.SHARED) == []
        assert spare.without_spared(inside, spare.SHARED) == inside
    finally:
        terminate.end_all(lambda: [server])


def test_a_target_stays_one_when_it_is_no_longer_found(start):
    stubborn = start(script="trap '' TERM")
    lists = iter([[stubborn]])
    outcome = terminate.end_all(lambda: next(lists, []), 0.05)
    assert (outcome.ended, outcome.survivors, table.read(stubborn.pid)) == ([stubborn], [], None)


def test_a_failed_search_is_not_taken_for_quiet(start):
    lists = [[stubborn := start(script="trap '' TERM")]]

    def find():
        if lists:
            return lists.pop()
        raise ProcessUnknown("unreadable")

    with pytest.raises(ProcessUnknown):
        terminate.end_all(find, 0.05)
    assert table.read(stubborn.pid) is None


def test_a_threads_children_are_found_with_or_without_the_kernels_list(native):
    code = """
import subprocess, threading, time
from treeward.reaper import subreaper
def start():
    subprocess.Popen(["sh", "-c", "sleep 170 & echo; wait"], stdout=-1).stdout.readline()
    ready.set()
    time.sleep(170)
ready = threading.Event()
threading.Thread(target=start, daemon=True).start()
ready.wait()
listed = subreaper.descendants()
subreaper._KERNEL_LISTS_CHILDREN = False
print(len(listed), subreaper.descendants() == listed)
"""
    assert run(*require_pid_namespace(), sys.executable, "-c", code).stdout == "2 True\n"
