"""What agents share, with two real Claude Codes in two tasks."""

from pathlib import Path

from tests.guard.shared.machine import install_servers
from tests.support import git, require, treeward
from tests.support.model import Hold, shell


def test_each_agent_keeps_its_stash_and_its_server(agents, repo, home):
    for program in ("pkill", "lsof"):
        require(program)
    treeward("setup", "claude-code")
    server = install_servers(home / "bin")
    ours, theirs = (
        Path(agents.run("treeward", "run", name, "--", "pwd").stdout.strip()) for name in ("ours", "theirs")
    )
    our_turn, their_end = Hold(), Hold()
    first = agents.model.script(
        shell(f"echo ours > README && git stash && {server('api-server', 4000)}"),
        our_turn,
        shell("git stash pop"),
        shell("git stash pop 'stash@{1}'"),
        shell("git stash && cat README && git stash pop"),
        shell("pkill node"),
        shell("lsof -ti:5173 | xargs kill"),
        shell("treeward kill node"),
        shell(server("api-server", 4000)),
        shell("lsof -ti:4000 | xargs kill"),
        shell("treeward return --force theirs"),
    )
    second = agents.model.script(
        shell(f"echo theirs > README && git stash && {server('vite', 5173)}"), their_end
    )
    one = agents.headless("claude-code", first.prompt, cwd=ours)
    our_turn.wait()
    other = agents.headless("claude-code", second.prompt, cwd=theirs)
    their_end.wait()
    our_turn.release()
    one.wait()
    _, pop, own_pop, around, pkill, by_port, own_kill, _, own_port, give_back = first.results
    assert "made in the task theirs" in pop.text and "git stash pop 'stash@{1}'" in pop.text
    assert all("runs in the task theirs" in each.text for each in (pkill, by_port))
    assert "treeward kill node" in pkill.text and "Ended node" in own_kill.text
    assert "acts on the task theirs" in give_back.text
    assert [each.text for each in (own_pop, around, own_kill, own_port) if each.failed] == []
    assert (ours / "README").read_text() == "ours\n"
    assert git(repo, "show", "stash:README") == "theirs"
    assert [Path(words[1]).name for words in agents.processes().values() if words[0].endswith("/node")] == [
        "vite.js"
    ]
    their_end.release()
    other.wait()
