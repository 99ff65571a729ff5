"""A user's desk: one real host on the PATH, and treeward's commands."""

import json
import shlex

from tests.agents.test_real_hosts import trust_hooks
from tests.support import script, treeward, wait_until
from tests.support.agents import program
from tests.support.model import Hold
from treeward.agents import registry

# What a user would have in the host's settings, since `resume` repeats no flags.
_CODEX_SETTINGS = 'model = "gpt-6-sol"\nsandbox_mode = "danger-full-access"\napproval_policy = "never"\n'
_CODEX_SETTINGS += "allow_login_shell = false\n"  # which would reset PATH
_CODEX_SETTINGS += "analytics.enabled = false\n"  # with no network, sending them delays each exit
_FLAGS = {
    "pi": ["--provider", "scripted", "--model", "scripted"],
    "claude-code": ["--allowedTools=Bash,Write", "--permission-mode=default"],
}
QUIT = {"pi": "/quit", "claude-code": "/exit", "codex": "/quit"}


class Desk:
    """One host on the PATH, and treeward's commands inside the sandbox."""

    def __init__(self, agents, host, *setup, hooks=True, flags=None):
        self.agents, self.host, self.program = agents, host, registry.HOSTS[host].program
        words = shlex.join(map(str, [*program(host), *(_FLAGS.get(host, []) if flags is None else flags)]))
        script(agents.home / "bin" / self.program, f'exec {words} "$@"')
        agents.environment["PATH"] = f"{agents.home}/bin:{agents.environment['PATH']}"
        config = agents.home / ".codex/config.toml"
        config.write_text(_CODEX_SETTINGS + config.read_text().partition("\n")[2])
        if hooks:
            treeward("setup", host, *setup)
        if hooks and host == "codex":
            terminal = agents.terminal("codex", "--no-daemon")
            trust_hooks(terminal, agents.home)
            agents.kill(terminal.pid)

    def treeward(self, *words, **options):
        return self.agents.run("treeward", *words, input="", **options)

    def task(self, name):
        return {each["name"]: each for each in json.loads(self.treeward("list", "--json").stdout)}.get(name)

    def expect(self, name, state):
        wait_until(lambda: (self.task(name) or {}).get("state") == state, timeout=20)

    def run(self, name, *steps, **options):
        turn = self.agents.model.script(*steps)
        headless = "exec" if self.host == "codex" else "-p"
        self.treeward("run", name, "--", self.program, headless, turn.prompt, **options)
        assert turn.finished.is_set()
        return turn

    def resume(self, name, *steps):
        """Returns the turn, and the earlier turns that the model was shown."""
        turn = self.agents.model.script(*steps)
        terminal = self.agents.terminal("treeward", "resume", name, "--", turn.prompt)
        terminal.wait_for(turn.last_words)
        terminal.type(QUIT[self.host])
        wait_until(lambda: terminal.pid is None)
        return turn, json.dumps(turn.requests[0])

    def send_while_it_works(self, name):
        """For a host with a channel, in the user's own terminal. Both messages are answered in one turn."""
        hold = Hold()
        first, second = self.agents.model.script(hold), self.agents.model.script()
        self.treeward("send", name, first.prompt)
        hold.wait()
        self.treeward("send", name, second.prompt)
        hold.release()
        assert second.last_words in self.treeward("wait", name).stdout
        assert self.agents.model.conversation(second).count(second.prompt) == 1 and first.finished.is_set()

    def open(self, name, *flags, **options):
        return self.agents.terminal("treeward", "run", name, "--", self.program, *flags, **options)
