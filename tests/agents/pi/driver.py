"""Talking to a real Pi in RPC mode."""

import itertools
import json
import shutil
from pathlib import Path

from tests.support import wait_until
from treeward import writers

EXTENSION = ".pi/agent/extensions/treeward"
FIXTURE = Path(__file__).with_name("fixture.js")


def is_held(path):
    return writers.observe(str(path), file=not path.is_dir()).state == writers.HELD


def tools_offered(request):
    return {tool["name"] for tool in request["tools"]}


def guard_processes(agents):
    return [pid for pid, argv in agents.processes().items() if argv[-1] == "treeward.agents.pi"]


def own_copy(home, name):
    """A file of the extension that the test may break."""
    shared = (home / EXTENSION).readlink()
    (home / EXTENSION).unlink()
    return shutil.copytree(shared, home / EXTENSION) / name


def say_yes(terminal):
    """Say yes to the dialog that is open."""
    terminal.press("Down", "Enter")


class Rpc:
    def __init__(self, agents, *flags, **options):
        self._model, self._numbers = agents.model, itertools.count()
        self.program = agents.pi_rpc("-e", FIXTURE, *flags, **options)
        self.call("get_state")

    def events(self, kind, method=None):
        assert self.program.process.poll() is None, self.program.describe()
        lines = self.program.json_lines()
        return [line for line in lines if line["type"] == kind and method in (None, line.get("method"))]

    def call(self, kind, **fields):
        """Send an RPC command, and return its data."""
        number = str(next(self._numbers))
        self.program.send({"id": number, "type": kind, **fields})
        [response] = wait_until(
            lambda: [line for line in self.events("response") if line.get("id") == number]
        )
        assert response["success"], response
        return response.get("data")

    @property
    def notices(self):
        return [line["message"] for line in self.events("extension_ui_request", "notify")]

    @property
    def status(self):
        """What the footer would show."""
        lines = self.events("extension_ui_request", "setStatus")
        shown = {line["statusKey"]: line.get("statusText") for line in lines}
        return " ".join(filter(None, (shown[f"session-mode{key}"] for key in ("", "-leases", "-grants"))))

    @property
    def session_file(self):
        return Path(self.call("get_state")["sessionFile"])

    def command(self, line):
        """Type a slash command, and return what the user is told."""
        before = len(self.notices)
        self.call("prompt", message=line)
        return "\n".join(self.notices[before:])

    def report(self, line):
        return json.loads(self.command(line))

    def begin(self, *steps):
        script = self._model.script(*steps)
        self._settled = len(self.events("agent_settled"))
        self.call("prompt", message=script.prompt)
        return script

    def settle(self):
        wait_until(lambda: len(self.events("agent_settled")) > self._settled)

    def run(self, *steps):
        """Have the model take these steps, and return the finished script."""
        script = self.begin(*steps)
        self.settle()
        assert script.finished.is_set(), self.program.describe()
        return script

    def refusal(self, step):
        [result] = self.run(step).results
        assert result.failed, result.text
        return result.text

    def quit(self):
        self.program.wait()
