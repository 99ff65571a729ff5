import shutil

import pytest

from tests.support import require, run, treeward, write
from tests.support.terminal import Terminal

# What is typed before Tab, and the words that the command then gets.
CASES = {
    "dest": "destroy",
    "get --lease-holder-p": "get --lease-holder-pid",
    "run --no-f": "run --no-fetch",
    "setup tre": "setup treehouse",
    "rescue drop --old": "rescue drop --older-than",
    "completion z": "completion zsh",
    "get --include-file mani": "get --include-file manifest",
    "return some-dir": "return some-directory",
}


@pytest.mark.parametrize(
    ("shell", "loading"),
    [
        (["bash", "--norc"], 'eval "$(treeward completion bash)"'),
        (["zsh", "-f"], 'autoload -U compinit; compinit -u -D; eval "$(treeward completion zsh)"'),
    ],
    ids=["bash", "zsh"],
)
def test_tab_completes(home, spawn, monkeypatch, shell, loading):
    require(shell[0])
    write(home, {"manifest": "", "some-directory/file": ""})
    monkeypatch.setenv("TERM", "xterm")
    terminal = Terminal(spawn, *shell, "-i", cwd=home, columns=200)
    terminal.send(f'{loading}; treeward() {{ echo "got:${{*%/}}:""end"; }}; PS1="ready""> "\n')
    for typed, words in CASES.items():
        terminal.expect("ready> ")
        terminal.send(f"treeward {typed}\t\n")
        terminal.expect(":end")
        assert f"got:{words}:end" in terminal.seen


def test_fish_completes(home):
    require("fish")
    write(home, {"manifest": "", "some-directory/file": ""})
    script = 'treeward completion fish | source; for line in $argv; complete -C "treeward $line"; end'
    offered = run("fish", "--no-config", "-c", script, *CASES, cwd=home).stdout.splitlines()
    assert [line.split("\t")[0].rstrip("/") for line in offered] == [
        each.split()[-1] for each in CASES.values()
    ]


def test_under_treehouses_name_it_completes_that_name(home):
    (home / "treehouse").symlink_to(shutil.which("treeward"))
    script = f'eval "$({home}/treehouse completion bash)"; complete -p treehouse'
    assert run(require("bash"), "-c", script).stdout.endswith(" treehouse\n")


def test_an_unknown_shell_is_refused():
    assert "bash" in treeward("completion", "csh", status=1).stderr
