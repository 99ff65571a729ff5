import pytest

from tests.support import BAD_BYTE, make_repo, require, run, treeward
from tests.tasks.support import start

SHELLS = {
    "bash": (["bash", "--norc", "-uc"], 'eval "$(treeward shell-init bash)"'),
    "zsh": (["zsh", "-fuc"], 'eval "$(treeward shell-init zsh)"'),
    "fish": (["fish", "--no-config", "-c"], "treeward shell-init fish | source"),
}


@pytest.fixture(params=SHELLS)
def shell(request):
    require(request.param)
    argv, loading = SHELLS[request.param]
    return lambda script, **options: run(*argv, f"{loading}; {script}", **options)


def test_cd_goes_to_a_task_and_back_whatever_the_directory_is_called(home, shell):
    repo = make_repo(home / f"-a b'\"$(x)*é{BAD_BYTE}\n\nc\n", origin=None)
    treeward("run", "x", "--", "true", cwd=repo)
    path = treeward("enter", "x", "--print-path", cwd=repo).stdout[:-1]
    assert shell("treeward cd x && pwd && treeward cd && pwd", cwd=repo).stdout == f"{path}\n{repo}\n"


def test_a_root_may_stand_before_cd(repo, shell):
    path = start("x", "true", "--root", "../other")
    script = "treeward --root ../other cd x && pwd && treeward cd && treeward --root=../other cd x && pwd"
    assert shell(script).stdout == f"{path}\n{path}\n"


def test_the_function_stays_put_on_a_mistake_and_passes_all_else_on(repo, shell):
    start("fix-login")
    result = shell(
        "treeward cd fix-logn || pwd; treeward cd --help; treeward reap -- sh -c 'exit 7'", status=7
    )
    assert result.stdout.startswith(f"{repo}\nusage: treeward cd")
    assert "did you mean fix-login?" in result.stderr


def test_without_the_function_cd_says_how_to_get_it(repo, monkeypatch):
    path = start("x")
    monkeypatch.setenv("SHELL", "/usr/bin/fish")
    result = treeward("cd", "x", status=1)
    assert "treeward shell-init fish | source" in result.stderr and f"cd {path}" in result.stderr
