"""A stand-in for an agent: a real process that runs hooks and commands as its children."""

import json
import os
import subprocess
import sys
import uuid

from treeward import writers
from treeward.process import table

_PROGRAM = """
import json, os, subprocess, sys
for line in sys.stdin:
    argv, text, cwd, env = json.loads(line)
    done = subprocess.run(argv, input=text, cwd=cwd, env=os.environ | env, capture_output=True, text=True)
    print(json.dumps([done.returncode, done.stdout, done.stderr]), flush=True)
"""


class StandIn:
    def __init__(self, spawn, host="claude-code", cwd=None, session=None, env=None, flags=()):
        self.host, self.cwd, self.session = host, str(cwd or os.getcwd()), session or str(uuid.uuid4())
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        environment = os.environ | (env or {})
        self.process = spawn(sys.executable, "-IS", "-c", _PROGRAM, *flags, cwd="/", env=environment, **pipes)

    def run(self, *argv, input="", env=None):
        """Run a command as the model's shell would, but unchecked."""
        request = [list(map(str, argv)), input, self.cwd, env or {}]
        print(json.dumps(request), file=self.process.stdin, flush=True)
        result = subprocess.CompletedProcess(argv, *json.loads(self.process.stdout.readline()))
        assert "Traceback" not in result.stderr, result.stderr
        return result

    def event(self, name, /, **fields):
        event = {"hook_event_name": name, "session_id": self.session, "cwd": self.cwd, **fields}
        return json.dumps(event, default=str)

    def send(self, name, /, **fields):
        return self.run("treeward", "hook", self.host, input=self.event(name, **fields))

    def hook(self, name, **fields):
        """The hook's JSON answer, or None if it printed nothing."""
        result = self.send(name, **fields)
        assert (result.returncode, result.stderr) == (0, "")
        return json.loads(result.stdout) if result.stdout else None

    def tool(self, name, arguments, **fields):
        """The reason why the call is refused, or "" if it is let through."""
        return refusal(self.hook("PreToolUse", tool_name=name, tool_input=arguments, **fields))

    def write(self, path, **fields):
        if self.host == "codex":
            patch = f"*** Begin Patch\n*** Add File: {path}\n+x\n*** End Patch\n"
            return self.tool("apply_patch", {"command": patch}, **fields)
        return self.tool("Write", {"file_path": path, "content": "x"}, **fields)

    def shell(self, command, **fields):
        return self.tool("Bash", {"command": command}, **fields)

    def type(self, prompt, **fields):
        """What Claude Code shows for a /treeward: command."""
        answer = self.hook("UserPromptSubmit", prompt=prompt, **{"permission_mode": "default", **fields})
        assert answer["decision"] == "block"
        return answer["reason"]

    @property
    def keeper(self):
        """The id of this session's keeper."""
        name = f"{self.process.pid}.{self.host}.{self.session}"
        return next((pid for pid in table.pids() if name in table.arguments(pid)), None)

    def kill(self):
        self.process.kill()
        self.process.wait()


def refusal(answer):
    if answer is None:
        return ""
    decision = dict(answer["hookSpecificOutput"])
    reason = decision.pop("permissionDecisionReason")
    assert (list(answer), decision) == (
        ["hookSpecificOutput"],
        {"hookEventName": "PreToolUse", "permissionDecision": "deny"},
    )
    assert reason
    return reason


def state(path):
    return writers.who_writes(path).state


def at_terminal(*argv, answer):
    """Run a command on a terminal of its own, and type `answer` when it asks. Returns (status, screen)."""
    ours, theirs = os.openpty()
    # Opening the terminal by name makes it the new session's controlling terminal.
    command = ["sh", "-c", 'exec <"$0" >"$0" 2>&1; exec "$@"', os.ttyname(theirs), *map(str, argv)]
    screen = b""
    with subprocess.Popen(command, start_new_session=True, pass_fds=[theirs]) as process:
        os.close(theirs)
        try:
            while chunk := os.read(ours, 4096):
                screen += chunk
                if screen.endswith(b"[y/N] "):
                    os.write(ours, (answer() if callable(answer) else answer).encode() + b"\n")
        except OSError:
            pass  # the command has closed the terminal
    os.close(ours)
    return process.returncode, screen.decode()
