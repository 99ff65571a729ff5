"""Kills, judged and carried out on a private machine."""

import json
import os

import pytest

from tests.support import require_pid_namespace, run

# In each, {name}, {port}, {pid} and the pid {file} are those of one server.
KILLS = (
    *(
        "kill {pid}",
        "kill -9 {pid}",
        "kill -s TERM -- -{pid}",
        "/bin/kill -HUP {pid}",
        "echo {pid} | xargs kill",
    ),
    *("pkill -f {name}", "pkill -9 -ef '{name}.js [0-9]+'", "timeout 5 pkill --signal KILL -f {name}"),
    *(
        "pkill -g {pid}",
        "kill $(pgrep -f {name})",
        "pgrep -f {name} | xargs -r kill -9",
        "fuser -k {port}/tcp",
    ),
    *("lsof -ti:{port} | xargs kill", "kill -9 `lsof -t -i tcp:{port}`", "npx -y kill-port {port}"),
    *("sudo fuser -k -n tcp {port}", "bash -c 'pkill -f {name}'", "lsof -ti:{port} | xargs -I@ kill @"),
    "ps aux | grep {name} | grep -v grep | awk '{{print $2}}' | xargs kill",
    "ps -eo user,pid,args | grep {name} | while read -r user pid rest; do kill $pid; done",
    "ss -ltnp | grep :{port} | grep -oP 'pid=\\K[0-9]+' | xargs kill",
    'PIDS=$(lsof -ti:{port} 2>/dev/null || true); [ -n "$PIDS" ] && kill $PIDS',
    "for pid in $(pgrep -f {name}); do echo $pid; kill $pid; done",
    'while read pid; do kill "$pid"; done < <(pgrep -f {name})',
    "for port in 1 {port}; do lsof -ti:$port | xargs kill; done",
    'lsof -ti:"$PORT_{port}" | xargs kill',
    "trap 'pkill -f {name}' EXIT; make",
    "kill $(cat {file})",
    'kill -9 "$(< {file})"',
    "cd ../.. && pid=$(head -1 {file} 2>/dev/null); cd /; kill $pid; rm -f {file}",
    "cat {file} | tr -d ' ' | xargs kill",
    "xargs kill < {file}",
    "read -r pid < {file} && kill $pid",
    "kill $(cat {file}*)",
    "pkill -F {file}",
    "python3 -c 'import os; os.kill({pid}, 9)'",
)


def test_a_kill_passes_only_if_it_reaches_nobody_else(machine, home):
    own = {"name": "api-server", "port": 4000, "pid": machine.serve_own("api-server", 4000)}
    theirs = {"name": "vite", "port": 5173, "pid": machine.serve("vite", 5173, cwd=machine.theirs)}
    machine.export(PORT_4000=4000, PORT_5173=5173)
    for server in (own, theirs):
        server["file"] = home / f"{server['name']}.pid"
        server["file"].write_text(f"{server['pid']}\n")
    (machine.own / "dev.pid").symlink_to(theirs["file"])
    os.mkfifo(machine.own / "pipe")
    assert "add-search" in machine.check("pid=$(cat dev.pid); cd /; kill $pid")
    for command in KILLS:
        words = machine.check(command.format(**theirs))
        assert f"(pid {theirs['pid']}), which runs in the task add-search" in words, command
        assert machine.check(command.format(**own)) == "", command
    for name, key, chosen_by in (
        ("kill_process", "pid", "pid"),
        ("stop_server", "port", "port"),
        ("kill_process", "pattern", "name"),
    ):
        answers = [
            machine.check_tool(f"mcp__system__{name}", {key: each[chosen_by]}) for each in (own, theirs)
        ]
        assert answers[0] == "" and "runs in the task add-search" in answers[1], key
    assert machine.check_tool("mcp__ssh__kill_process", {"host": "h", "pid": theirs["pid"]}) == ""
    for command in ("pkill node", "killall -9 node", "killall -r 'n.de'", "kill $(pidof node)", "kill -9 -1"):
        assert "add-search" in (words := machine.check(command)) and "api-server" not in words, command
    for command in (
        *(
            "kill $!",
            "kill %1",
            "kill $(cat x.pid)",
            "pkill -F x.pid",
            "pkill -P $$",
            "kill $(pgrep -P $!)",
            "kill 0",
        ),
        *(
            "pkill -0 node",
            "kill -CONT $(pgrep node)",
            "pgrep node; make & kill $!",
            "fuser 5173/tcp",
            "killall nod",
        ),
        "pid=$(pgrep node); make & pid=$!; kill $pid",
        "make & echo $! > dev.pid; kill $(cat dev.pid)",
        "kill -0 $(cat dev.pid)",
        "kill $(cat pipe)",
    ):
        assert machine.check(command) == "", command
    assert machine.lives(own["pid"]) and machine.lives(theirs["pid"])


def test_the_guard_runs_nothing_but_readers_to_find_out(machine):
    for command in (
        "pgrep node | awk '{system(\"touch ran\")}' | xargs kill",
        "pgrep node | sed 'w ran' | xargs kill",
        "pgrep node | tee ran | xargs kill",
        'read name < file; pkill -f "$name"',
    ):
        assert "cannot tell" in machine.check(command), command
    assert not (machine.own / "ran").exists()


def test_whose_a_process_is(machine, repo):
    def verdict(pid):
        return machine.check(f"kill {pid}")

    agent = machine.as_agent("echo $CLAUDE_PID")[1].strip()
    assert "own agent" in verdict(agent)
    assert "main checkout" in verdict(machine.serve("vite", 1, cwd=repo, env={"CLAUDE_PID": agent}))
    assert "person's terminal" in verdict(machine.serve("vite", 2, "--terminal", cwd=machine.own))
    assert "somebody else" in verdict(machine.serve("vite", 3, cwd="/"))
    assert verdict(machine.serve("vite", 4, cwd=machine.own)) == ""  # an earlier session left it
    assert verdict(machine.serve("vite", 5, cwd="/", env={"CODEX_THREAD_ID": "own"})) == ""
    other = machine.start("sh", "-c", "echo $$; exec sleep 170", cwd="/")
    other_pid = machine.run("sh", "-c", "until pgrep -x sleep; do :; done").stdout.strip()
    event = {"hook_event_name": "SessionStart", "session_id": "second", "cwd": str(machine.own)}
    machine.run("treeward", "hook", "claude-code", input=json.dumps(event), env={"CLAUDE_PID": other_pid})
    assert "another agent's" in verdict(other_pid) and other.process.poll() is None
    assert "another agent's" in verdict(
        machine.serve("vite", 6, cwd=machine.own, env={"CLAUDE_PID": other_pid})
    )
    assert "part of treeward" in machine.check("pkill -f guard.keeper")


def test_tmux(machine):
    machine.run(
        "tmux", "-f", "/dev/null", "new", "-d", "-s", "theirs", "-c", machine.theirs, "sleep 170", cwd="/"
    )
    assert machine.as_agent("tmux new -d -s ours 'sleep 170'") == [0, ""]
    machine.run("sh", "-c", "until [ $(pgrep -cx sleep) = 2 ]; do :; done")
    for command in ("tmux kill-server", "tmux kill-session -t theirs", "tmux kill-session -a -t ours"):
        assert "add-search" in machine.check(command), command
    assert machine.check("tmux kill-session -t ours") == machine.check("tmux -L other kill-server") == ""


@pytest.mark.parametrize(
    ("attempt", "backend"), [("pkill node", "native"), ("fuser -k 4000/tcp 4001/tcp", "portable")]
)
def test_the_offered_command_ends_only_the_sessions_own(machine, attempt, backend):
    machine.export(TREEWARD_PROCESS_BACKEND=backend)
    own, theirs = machine.serve_own("api-server", 4000), machine.serve("vite", 4001, cwd=machine.theirs)
    persons = machine.serve("vite", 4002, "--terminal", cwd=machine.own)
    offer = machine.check(attempt).splitlines()[1].partition(": ")[2]
    assert offer.startswith("treeward kill ") and machine.check(offer) == ""
    status, said = machine.as_agent(offer)
    assert status == 0 and f"Ended node ({own})" in said
    status, said = machine.as_agent("treeward kill vite --port 4001")
    assert status == 3 and f"Left node ({theirs}), which runs in the task add-search" in said
    assert [machine.lives(pid) for pid in (own, theirs, persons)] == [False, True, True]
    assert machine.as_agent("treeward kill api-server")[0] == 1
    assert "another worktree" in machine.check(f"cd {machine.theirs} && treeward kill vite")


def test_kill_takes_whole_words_and_children_and_spares_an_outer_agents(machine):
    agent = machine.as_agent("echo $CLAUDE_PID")[1].strip()
    outer = machine.serve("vite", 4000, cwd="/", env={"CLAUDE_PID": agent})
    inner = {"CLAUDE_PID": agent, "PI_SESSION_ID": "inner"}
    machine.start("sh", "-c", "sleep 170; :", "dev-loop", cwd="/", env=inner)
    machine.run("sh", "-c", "until pgrep -x sleep; do :; done")
    machine.run("treeward", "kill", "dev-lo", cwd="/", env=inner, status=1)
    result = machine.run("treeward", "kill", "--json", "dev-loop", "vite", cwd="/", env=inner)
    assert {each["name"]: each["ended"] for each in json.loads(result.stdout)} == {
        "sh": True,
        "sleep": True,
        "node": False,
    }
    assert machine.lives(outer)


def test_kill_rejects_bad_input_and_is_no_reader(guard, repo):
    for words in ((), ("",), ("3000",), ("--port", "70000")):
        assert "port" in run(*require_pid_namespace(), "treeward", "kill", *words, status=1).stderr
    refusal = guard(repo)
    refusal.session.plan()
    assert "it ends processes" in refusal("treeward kill vite")


def test_only_a_kill_reads_the_process_table(guard, repo, monkeypatch):
    refusal = guard(repo)
    monkeypatch.setattr("treeward.process.table.pids", lambda: pytest.fail("it read the table"))
    monkeypatch.setattr("subprocess.Popen", lambda *_, **__: pytest.fail("it started a program"))
    assert (
        refusal("ps aux | grep node > list; git commit -am x; git push -u origin HEAD; make & kill $!") == ""
    )


def test_another_users_process_counts_only_under_sudo(guard, repo, spawn, monkeypatch):
    refusal, pid = guard(repo), spawn("sleep", "170", cwd="/").pid

    def denied(*_):
        raise PermissionError

    monkeypatch.setattr(os, "kill", denied)
    answers = refusal(f"kill {pid}"), refusal(f"sudo kill {pid}")
    monkeypatch.undo()
    assert answers[0] == "" and f"pid {pid}" in answers[1]


def test_sessions_that_share_an_agent_keep_their_processes_apart(machine, repo):
    agent = machine.as_agent("echo $CLAUDE_PID")[1].strip()
    marks = {
        name: {"CLAUDE_PID": agent, "CLAUDE_CODE_SESSION_ID": name} for name in ("own", "sibling", "cleared")
    }
    event = {"hook_event_name": "SessionStart", "session_id": "sibling", "cwd": str(repo)}
    machine.run("treeward", "hook", "claude-code", input=json.dumps(event), env={"CLAUDE_PID": agent})
    pids = [machine.serve("vite", port, cwd="/", env=env) for port, env in enumerate(marks.values(), 4000)]
    assert [machine.check(f"kill {pid}") == "" for pid in pids] == [True, False, True]
    machine.run("treeward", "kill", "vite", cwd="/", env=marks["own"])
    assert list(map(machine.lives, pids)) == [False, True, False]


def test_a_person_ends_what_their_terminal_has_started(machine):
    elsewhere = machine.start("setsid", "-w", "sleep", "170")
    script = "sleep 170 & until [ $(pgrep -cx sleep) = 2 ]; do :; done; treeward kill --json sleep"
    result = machine.run("setsid", "-w", "sh", "-c", script)
    assert [each["ended"] for each in json.loads(result.stdout)] == [True, False]
    assert elsewhere.process.poll() is None


def test_treeward_kill_leaves_what_only_mentions_the_name(machine, home):
    for name in ("vim", "agent", "tsc"):
        (home / "bin" / name).symlink_to(home / "bin/node")
    bystanders = [
        int(
            machine.as_agent(machine.server("api-server", 4010 + at, words).replace("/node ", f"/{name} "))[1]
        )
        for at, (name, words) in enumerate(
            [("vim", "vite.js"), ("agent", "'make vite faster'"), ("tsc", "vite.config.ts --out vite-env")]
        )
    ]
    server = machine.serve_own("vite", 4001)
    status, said = machine.as_agent("set -o pipefail; treeward kill vite 2>&1 | grep -v vite")
    assert [each for each in (server, *bystanders) if machine.lives(each)] == bystanders
    assert (status, said) == (0, f"Ended node ({server}).\n")
    assert machine.as_agent("treeward kill vim 'api-server.js 4012'")[0] == 0
    assert list(map(machine.lives, bystanders)) == [False, True, False]
