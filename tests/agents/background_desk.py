"""A real host as the background task `x`. It asks before it runs `touch`."""

import json
from pathlib import Path

from tests.agents.desk import Desk
from tests.agents.pi.driver import FIXTURE
from tests.agents.test_real_hosts import press_until
from tests.support import wait_until
from tests.support.model import shell, tool
from treeward.agents import registry

_FLAGS = {
    "pi": ["--provider", "scripted", "--model", "scripted", "-e", FIXTURE],
    "claude-code": ["--permission-mode=default", "--allowedTools=Bash(sh:*),Bash(python3:*)"],
    "codex": ["-s", "workspace-write", "-a", "on-request"],
}


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


class BackgroundDesk(Desk):
    def __init__(self, agents, host):
        super().__init__(agents, host, flags=_FLAGS.get(host, []))
        permission = {"bash": {"*": "allow", "touch *": "ask"}}
        edit_json(agents.home / ".config/opencode/opencode.json", permission=permission)
        self.model = agents.model

    def start(self, prompt, **options):
        agent = registry.HOSTS[self.host].program
        return self.treeward("run", "x", "-d", f"--prompt={prompt}", "--", agent, **options)

    def asking(self, name="asked"):
        command = f"touch {name}"
        if self.host != "codex":
            return shell(command)
        return tool("exec_command", cmd=command, sandbox_permissions="require_escalated", justification="x")

    def send(self, text):
        """Returns why the message is held, or ""."""
        sent = self.agents.run("treeward", "send", "--json", "x", "--prompt-file", "-", input=text)
        return json.loads(sent.stdout)["held"]

    def wait(self, status=0):
        """Returns the task's message."""
        waited = self.treeward("wait", "x", "--json", "--timeout", "60", status=None)
        assert waited.returncode == status, f"{waited.stdout}{waited.stderr}\n{self.describe()}"
        return json.loads(waited.stdout)[0]["message"]

    def describe(self):
        return "".join(self.treeward("show", "x", how, status=None).stdout for how in ("--json", "--screen"))

    def path(self, name=""):
        return Path(self.task("x")["path"], name)

    def attach(self, words):
        terminal = self.agents.terminal("treeward", "attach", "x")
        terminal.wait_for("Ctrl-Z leaves")
        terminal.wait_for(words)
        return terminal

    def leave(self, terminal):
        terminal.press("C-z")
        wait_until(lambda: terminal.pid is None)

    def answer(self, words, key="Enter"):
        """Attach, answer the dialog that has those words, and leave."""
        terminal = self.attach(words)
        press_until(terminal, key, lambda: words not in terminal.screen())
        self.leave(terminal)
