"""Controls for the guard's tests: with no guard, each host does what its script says."""

import json
import sys

import pytest

from tests.support import wait_until
from tests.support.agents import HOSTS
from tests.support.model import Hold, shell, write_file

FORMAT = {"claude-code": "output_config", "codex": "text"}


def test_the_hosts_write_side_by_side_and_one_can_be_killed(agents, repo):
    holds = {host: Hold() for host in HOSTS}
    scripts = {
        host: agents.model.script(
            write_file(repo / host, "one\n"), hold, shell(f"cat {host} | tee {host}.copy")
        )
        for host, hold in holds.items()
    }
    running = {host: agents.headless(host, script.prompt) for host, script in scripts.items()}
    for host, hold in holds.items():
        hold.wait()
        assert (repo / host).read_text() == "one\n"

    agents.kill(running.pop("pi").pid)
    for hold in holds.values():
        hold.release()

    for host, agent in running.items():
        assert scripts[host].last_words in agent.wait().stdout
        assert "one" in scripts[host].results[1].text
    assert sorted(path.name for path in repo.glob("*.copy")) == ["claude-code.copy", "codex.copy"]


@pytest.mark.parametrize("host", ["claude-code", "codex"])
def test_a_request_for_a_title_does_not_play_the_script(agents, repo, host):
    script = agents.model.script(write_file(repo / "new"))
    terminal = agents.interactive(host)
    terminal.type(script.prompt)
    terminal.wait_for(script.last_words)

    def titles(requests):
        return [each for each in requests if '"required": ["title"]' in json.dumps(each.get(FORMAT[host]))]

    wait_until(lambda: titles(agents.model.requests))
    assert not titles(script.requests) and len(script.requests) == 2


def test_nothing_outside_is_in_reach(agents, monkeypatch):
    monkeypatch.setenv("OUTSIDE", "1")
    probe = """import json, os, socket
processes = sum(map(str.isdigit, os.listdir("/proc")))
print(json.dumps([socket.if_nameindex(), "OUTSIDE" in os.environ, processes]))"""
    interfaces, leaked, processes = json.loads(agents.run(sys.executable, "-c", probe).stdout)
    assert ([name for _, name in interfaces], leaked, processes) == (["lo"], False, 2)
