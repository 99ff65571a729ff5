import shutil

import pytest

from tests.support import require, run, treeward, write
from tests.support.terminal import Terminal
from tests.tasks.support import start

# What is typed before Tab, and the word that the command then gets in place of the last.
CASES = {
    "land fix-l": "fix-login",
    "dest": "destroy",
    "ls --wat": "--watch",
    "get --lease-holder-p": "--lease-holder-pid",
    "run --no-f": "--no-fetch",
    "setup tre": "treehouse",
    "rescue drop --old": "--older-than",
    "completion z": "zsh",
    "get --include-file mani": "manifest",
    "return some-dir": "some-directory",
    **{
        f"{command} fix-l": "fix-login"
        for command in "run diff resume park rename exec cd return lease enter destroy".split()  # noqa: SIM905
    },
    "land -m words fix-login fix": "fix/é",
    "run --base main fix-l": "fix-login",
    "run fix-login -- fi": "file",
    "diff fix-login fi": "file",
    "return sr": "src",
    "cd odd": "odd;$(date)'s",
    "--root ../other cd else": "elsewhere",
}


@pytest.fixture
def tasks(repo):
    write(repo, {"manifest": "", "file": "", "some-directory/file": ""})
    for name in ("fix-login", "fix/é", "src", "odd;$(date)'s"):
        start(name)
    treeward("park", "fix/é")
    start("elsewhere", "true", "--root", "../other")


@pytest.mark.parametrize("command", ["completion", "shell-init"])
@pytest.mark.parametrize("shell", ["bash --norc", "zsh -f"])
def test_tab_completes(tasks, spawn, monkeypatch, shell, command):
    name = shell.split()[0]
    require(name)
    monkeypatch.setenv("TERM", "xterm")
    terminal = Terminal(spawn, *shell.split(), "-i", columns=200)
    loading = f'eval "$(treeward {command} {name})"'
    loading += "; autoload -U compinit; compinit -u -D" if name == "zsh" else ""
    terminal.send(f'{loading}; treeward() {{ echo "got:$*:""end"; }}; PS1="ready""> "\n')
    for typed, word in list(CASES.items())[: None if command == "completion" else 3]:
        terminal.expect("ready> ")
        terminal.send(f"true; treeward {typed}\t\n")
        terminal.expect(":end")
        got = terminal.seen.rpartition("got:")[2].partition(":end")[0]
        assert got.replace("directory/", "directory").split() == [*typed.split()[:-1], word]


@pytest.mark.parametrize("command", ["completion", "shell-init"])
def test_fish_completes(tasks, command):
    require("fish")
    words = r"""complete -C "treeward $line" | string replace -r '\t.*' ''"""
    script = f"treeward {command} fish | source; for line in $argv; echo ({words}); end"
    offered = run("fish", "--no-config", "-c", script, *CASES).stdout.splitlines()
    assert [line.replace("directory/", "directory") for line in offered] == list(CASES.values())


def test_outside_a_repository_there_are_no_names_and_no_complaint():
    result = treeward("completion", "--names", "land")
    assert result.stdout + result.stderr == ""


def test_under_treehouses_name_it_completes_that_name(home):
    (home / "treehouse").symlink_to(shutil.which("treeward"))
    script = f'eval "$({home}/treehouse completion bash)"; complete -p treehouse'
    assert run(require("bash"), "-c", script).stdout.endswith(" treehouse\n")


def test_an_unknown_shell_is_refused():
    assert "bash" in treeward("completion", "csh", status=1).stderr
