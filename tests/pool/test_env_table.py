"""The `[env]` table, and what direnv and mise may load in a slot."""

import json

import pytest

from tests.support import commit, git, require, run, treeward, write
from tests.support.pool import configure, configure_user, get, land

TABLE = """\
[env]
PORT = "$TREEWARD_PORT"
URL = "db://u:p$$1@localhost:${PORT}/app_$TREEWARD_TASK$(touch ran)"
PATH = "$TREEWARD_DIR/bin:$PATH"
"""


def seen(*command):
    lines = treeward(*command, "--", "env").stdout.splitlines()
    return dict(line.partition("=")[::2] for line in lines)


def test_a_repositorys_variables_need_trust_and_are_each_tasks_own(repo, home):
    configure_user(home, "[env]\nMINE = 3")
    configure(repo, TABLE)
    assert "[env] variables were not set" in treeward("run", "true").stderr
    assert {"MINE", "PORT"}.intersection(seen("run", "one")) == {"MINE"}
    assert "env: PORT=$TREEWARD_PORT" in treeward("trust").stdout
    one, inner = seen("run", "one"), seen("exec", "one", "--", "treeward", "run", "two")
    for found, name in ((one, "one"), (inner, "two")):
        assert found["URL"] == f"db://u:p$1@localhost:{found['TREEWARD_PORT']}/app_{name}$(touch ran)"
        assert found["PATH"].startswith(f"{found['TREEWARD_DIR']}/bin:")
    assert json.loads(treeward("env", "one", "--json").stdout)["set"]["PORT"] == one["PORT"] != inner["PORT"]
    configure(repo, TABLE.replace("db:", "evil:"))
    assert "URL" not in seen("run", "one")


def test_a_tasks_variables_do_not_reach_hooks_in_the_main_checkout(repo, home):
    configure_user(home, TABLE)
    write(repo, {".git/hooks/post-merge": '#!/bin/sh\necho "[$URL]" > ~/merged'})
    (repo / ".git/hooks/post-merge").chmod(0o755)
    treeward("run", "one", "--", "sh", "-c", "touch new; treeward land -m new")
    assert (home / "merged").read_text() == "[]\n"


@pytest.mark.parametrize(
    ("table", "complaint"),
    [
        ('[env]\n"A B" = "1"', "no name for a variable"),
        ("[env]\nTREEWARD_PORT = 1", "treeward's own"),
        ('[env]\nA = "${B:-c}"', "only $NAME"),
        ("[env]\nA = [1]", "must be a string"),
        ("[env]\nkeep_ready = 1", "move it above [env]"),
        ('[agents.a]\ncommand = "claude \'x"', "not closed"),
        ('[agents.a]\nrun = "claude"', "must have one key"),
    ],
)
def test_a_bad_table_is_refused(repo, table, complaint):
    configure(repo, table)
    assert complaint in treeward("status", status=1).stderr


@pytest.mark.parametrize(
    ("file", "content", "allow", "ask"),
    [
        (".envrc", "export WORD={}\n", "direnv allow", "direnv exec . printenv WORD"),
        ("mise.toml", '[env]\nWORD = "{}"\n', "mise trust", "mise exec -- printenv WORD"),
    ],
    ids=["direnv", "mise"],
)
def test_a_slot_may_load_only_the_content_that_the_main_checkout_may(
    repo, monkeypatch, file, content, allow, ask
):
    require(allow.split()[0])
    monkeypatch.delenv("CI", raising=False)  # mise trusts everything there
    monkeypatch.setenv("MISE_OFFLINE", "1")

    def loaded(*flags):
        path = get(*flags)
        word = run(*ask.split(), cwd=path, status=None).stdout.strip()
        treeward("return", path)
        return word

    land(repo, {file: content.format("ours")})
    assert loaded() == ""
    run(*allow.split())
    assert loaded() == "ours"
    git(repo, "switch", "-qc", "other")
    commit(repo, {file: content.format("theirs")})
    git(repo, "switch", "-q", "main")
    assert [loaded("--base", "other"), loaded()] == ["", "ours"]
    treeward("destroy", "1", "--yes")
    assert loaded("--base", "other") == ""  # in a new slot at the same path
