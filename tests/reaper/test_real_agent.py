"""Real Claude Code under the reaper, in a terminal, on a scripted model."""

import contextlib
import shlex

from tests.support import wait_until
from tests.support.agents import Agents, program
from tests.support.model import Hold, shell


def test_cancel_suspend_and_exit_leave_nothing(native, home, repo):
    with contextlib.closing(Agents(home)) as agents:

        def leaked():
            return ["sleep", "170"] in agents.processes().values()

        hold = Hold()
        script = agents.model.script(shell("(env -i setsid sleep 170 >/dev/null 2>&1 &)"), hold)
        terminal = agents.terminal("bash", "--norc", "-i")
        claude = [*map(str, program("claude-code")), "--allowedTools=Bash", "--permission-mode=acceptEdits"]
        terminal.type(shlex.join(["treeward", "reap", "--", *claude]))
        terminal.wait_for("\u276f")
        terminal.type(script.prompt)
        hold.wait()
        wait_until(leaked)

        terminal.press("C-c")
        terminal.wait_for("Interrupted")
        hold.release()
        terminal.press("C-z")
        terminal.wait_for("Stopped")
        terminal.type("fg")
        wait_until(lambda: "\u276f" in terminal.screen().rpartition("$ fg")[2].rpartition("# fg")[2])
        assert leaked()

        terminal.type("/exit")
        assert "sleep 170" in terminal.wait_for("treeward: ended").partition("treeward: ended")[2]
        assert not leaked()
