"""False alarms: harmless commands of a writer, and readers in plan."""

import pytest

from tests.guard.shell.test_corpus import load
from tests.support import git, write


def test_harmless_commands_pass_in_a_slot(machine, repo):
    for place in (machine.theirs, machine.own):
        write(place, {"src/app.py": "stashed\n"})
        git(place, "stash", "-q")
    write(machine.own, {"src/app.py": "edited\n"})
    git(repo, "branch", "old-experiment")
    machine.serve("vite", 5173, cwd=machine.theirs)
    pid = machine.serve_own("api-server", 4000)
    write(machine.own, {".server.pid": f"{pid}\n"})
    machine.export(OWN_PID=pid, OWN_PORT=4000, FREE_PORT=4001)
    assert "add-search" in machine.check("pkill node") and "add-search" in machine.check("git stash pop 1")
    commands = load("harmless-in-a-slot")
    assert len(set(commands)) == 300
    refused = {command: words for command in commands if (words := machine.check(command))}
    assert list(refused) == ["treeward guard status"], refused  # there is no such command


@pytest.mark.parametrize("batch", ["plan-readers", "plan-readers-2", "plan-readers-3"])
def test_readers_pass_in_plan(guard, repo, batch):
    refusal = guard(repo)
    refusal.session.plan()
    assert refusal("touch file")
    commands = load(batch)
    refused = {command: words for command in commands if (words := refusal(command))}
    assert len(refused) <= 0.02 * len(commands), refused
