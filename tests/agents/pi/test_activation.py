"""activate_pi_package, against a local remote that git is told to use for the package's address."""

import json
import os
import sys

import pytest

from tests.agents.pi.driver import is_held, say_yes, tools_offered
from tests.support import commit, git, make_repo, write
from tests.support.agents import NODE
from tests.support.model import tool
from treeward.agents.pi.packages import activation
from treeward.errors import TreewardError

REPOSITORY = "github.com/example/widget"
OLD, NEW = (f"git:{REPOSITORY}@{tag}" for tag in ("v1.0.0", "v1.1.0"))
ENTRY = {"key": "widget", "repository": REPOSITORY, "manifestName": "widget"}


class Widget:
    """A package that is installed at v1.0.0, and whose remote has v1.1.0."""

    def __init__(self, home):
        self.remote = make_repo(home.parent / "widget", origin=None)
        self.old, self.new = self.release("1.0.0"), self.release("1.1.0")
        git(home, "config", "--global", f"url.{self.remote}.insteadOf", f"https://{REPOSITORY}")
        self.directory = home / ".pi/agent"
        self.checkout = self.directory / "git" / REPOSITORY
        git(home, "clone", "-q", "--branch", "v1.0.0", f"https://{REPOSITORY}", self.checkout)
        self.configure()
        self.allow()

    def release(self, version):
        manifest = {"name": "widget", "version": version, "pi": {"extensions": []}}
        released = commit(self.remote, {"package.json": json.dumps(manifest)})
        git(self.remote, "tag", "-am", version, f"v{version}")
        return released

    def configure(self, *packages, **more):
        settings = {"theme": "dark", "packages": packages or [{"source": OLD, "skills": []}], **more}
        write(self.directory, {"settings.json": json.dumps(settings)})

    def allow(self, **changes):
        packages = [{**ENTRY, "mutableExtensionPaths": ["extensions/widget"], **changes}]
        self.allowlist.write_text(json.dumps({"version": 1, "packages": packages}))
        self.allowlist.chmod(0o600)

    @property
    def allowlist(self):
        return self.directory / "package-activation.json"

    @property
    def head(self):
        return git(self.checkout, "rev-parse", "HEAD")

    def call(self):
        return tool("activate_pi_package", package="widget", version="v1.1.0", expectedCommit=self.new)

    def prepare(self, **changes):
        request = activation.Request("widget", "v1.1.0", self.new)._replace(**changes)
        return activation.prepare(str(self.directory), request)


@pytest.fixture
def widget(home):
    return Widget(home)


def test_activation_in_the_terminal(guarded, widget, repo):
    path = f"{os.environ['PATH']}:{NODE.parent}"  # Pi's installer runs npm
    terminal = guarded.interactive("pi", "--plan", env={"PATH": path}, ready="\nplan")
    script = guarded.model.script(widget.call())
    terminal.type(script.prompt)
    assert "needs /implement" in script.wait()[0].text
    terminal.wait_for(script.last_words)
    terminal.type("/implement")
    terminal.wait_for("leases:1")

    script = guarded.model.script(
        [widget.call(), tool("bash", command="until [ -e go ]; do sleep 0.05; done")], *[widget.call()] * 3
    )
    terminal.type(script.prompt)
    terminal.wait_for("must be the only call")
    write(repo, {"go": ""})
    assert widget.new in terminal.wait_for("Activate widget v1.1.0")
    write(widget.checkout, {"first.log": ""})
    terminal.press("Enter")
    terminal.wait_for("ignored files: first.log")
    write(widget.checkout, {"second.log": ""})
    say_yes(terminal)
    terminal.wait_for("ignored files: first.log, second.log")
    assert widget.head == widget.old
    say_yes(terminal)

    crowded, _, declined, changed, activated = script.wait()
    assert "only call" in crowded.text
    assert "not confirmed" in declined.text
    assert "something changed" in changed.text
    assert json.loads(activated.text).items() >= {"source": NEW, "commit": widget.new}.items()
    settings = json.loads((widget.directory / "settings.json").read_text())
    assert (settings["packages"], settings["theme"]) == ([{"source": NEW, "skills": []}], "dark")
    assert widget.head == widget.new
    assert not is_held(widget.checkout)
    assert not is_held(widget.directory / "settings.json")
    # What the installer left in the checkout does not stand in the way of the next release.
    assert widget.prepare(version="v1.2.0", commit=widget.release("1.2.0")).source == NEW


def test_an_rpc_client_cannot_activate(pi, widget):
    session = pi("--implement")
    script = session.run(widget.call())
    assert "activate_pi_package" in tools_offered(script.requests[0])
    assert "terminal UI" in script.results[0].text
    assert not session.events("extension_ui_request", "select")
    assert widget.head == widget.old


def hide_an_edit(widget):
    git(widget.checkout, "update-index", "--assume-unchanged", "README")
    write(widget.checkout, {"README": "mine"})


def hide_a_new_file(widget):
    git(widget.checkout, "config", "status.showUntrackedFiles", "no")
    write(widget.checkout, {"mine": ""})


def add_working_copy(widget):
    widget.configure(OLD, str(widget.remote))


FAULTS = {
    "activation is off": lambda widget: widget.allowlist.unlink(),
    "others can write": lambda widget: widget.allowlist.chmod(0o620),
    "no links": lambda widget: os.link(widget.allowlist, widget.directory / "twin"),
    "newer treeward": lambda widget: widget.allowlist.write_text('{"version": 2}'),
    "not valid JSON": lambda widget: widget.allowlist.write_text("{"),
    "which lists other": lambda widget: widget.allow(key="other"),
    "OWNER/NAME": lambda widget: widget.allow(repository="github.com/example/.."),
    "must lie below": lambda widget: widget.allow(mutableExtensionPaths=["../up"]),
    "does not name other": lambda widget: widget.allow(manifestName="other"),
    "not 0 times": lambda widget: widget.configure(f"git:{REPOSITORY}-two@v1.0.0"),
    "not 2 times": lambda widget: widget.configure(OLD, f"https://{REPOSITORY}.git"),
    "not pinned": lambda widget: widget.configure(f"git:{REPOSITORY}@main"),
    "loads this package from npm": lambda widget: widget.configure(OLD, "npm:widget@1"),
    "loads this package from /": add_working_copy,
    "extensions/widget": lambda widget: write(widget.directory, {"extensions/widget/index.js": ""}),
    "the origin of": lambda widget: git(widget.checkout, "remote", "set-url", "origin", widget.remote),
    "would erase: src/app.py": lambda widget: write(widget.checkout, {"src/app.py": "mine"}),
    "would erase: README": hide_an_edit,
    "would erase: mine": hide_a_new_file,
    "not the tag v1.0.0": lambda widget: commit(widget.checkout, {"mine": ""}),
    "does not exist": lambda widget: git(widget.remote, "tag", "-d", "v1.1.0"),
    "v1.1.0 of .* is [0-9a-f]+, not": lambda widget: git(widget.remote, "tag", "-f", "v1.1.0", widget.old),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_activation_is_refused_beforehand(widget, fault):
    FAULTS[fault](widget)
    with pytest.raises(TreewardError, match=fault):
        widget.prepare()


def test_the_request_is_never_an_option(widget):
    for change in ({"version": "--upload-pack=x"}, {"version": "v1.1.0\n"}, {"commit": widget.new[:12]}):
        with pytest.raises(TreewardError, match="must be"):
            widget.prepare(**change)


def test_an_allowlist_saved_on_windows_is_read(widget):
    widget.allowlist.write_bytes(b"\xef\xbb\xbf" + widget.allowlist.read_bytes() + b"\r\n")
    assert widget.prepare().new_source == NEW


def test_what_the_installer_did_is_verified(widget):
    plan, idle_installer = widget.prepare(), [sys.executable, "-c", ""]

    def failure(command=idle_installer, plan=plan):
        with pytest.raises(TreewardError, match=f"pi install {OLD}") as raised:
            activation.install(plan, command)
        return str(raised.value)

    assert "exited with 1: no disk" in failure([sys.executable, "-c", "exit('no disk')"])
    assert f"is at {widget.old}" in failure()
    git(widget.checkout, "checkout", "-q", "v1.1.0")
    assert "manifest has version" in failure(plan=plan._replace(request=plan.request._replace(version="v2")))
    widget.configure({"source": NEW, "skills": []}, theme="light")
    assert "just that one source" in failure()
