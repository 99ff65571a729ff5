import json

import pytest

from tests.support import git, treeward, write
from tests.support.pool import get


@pytest.mark.parametrize(("kind", "git_dir"), [("repo", ".jj/repo/store/git"), ("colocated", ".git")])
def test_personal_seed_lists_and_variables(request, home, monkeypatch, kind, git_dir):
    main = request.getfixturevalue(kind)
    write(main, {".env": "", "a.log": "", "b.log": "", f"{git_dir}/info/worktreeinclude": ".env"})
    write(home, {"list": "a.log"})
    git(home, "config", "--global", "worktree.includeFile", "~/list")
    slot = get()
    assert [(slot / name).exists() for name in (".env", "a.log", "b.log")] == [True, True, False]
    monkeypatch.setenv("PYTHONPATH", f"{main}/src:{get()}/src")
    assert json.loads(treeward("env", "--json", slot).stdout)["set"]["PYTHONPATH"] == f"{slot}/src"
