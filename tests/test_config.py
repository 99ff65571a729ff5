import os

import pytest

from tests.support import treeward, write
from tests.support.pool import configure_user, get
from treeward import config, text
from treeward.errors import TreewardError


def test_sources_merge_key_by_key(repo, home, monkeypatch):
    configure_user(home, 'max_trees = 2\nbase_branch = "user"\nremote = "user"\nspare = ["vm"]')
    write(repo, {"treeward.toml": 'base_branch = "repo"\nremote = "repo"\nroot = ""'})
    monkeypatch.setenv("TREEWARD_REMOTE", "variable")
    monkeypatch.setenv("TREEHOUSE_REMOTE", "outranked")
    monkeypatch.setenv("TREEWARD_MAX_TREES", "")
    loaded = config.load(str(repo))
    assert (loaded.max_trees, loaded.base_branch, loaded.remote, loaded.spare) == (
        2,
        "repo",
        "variable",
        ("vm",),
    )


def test_treehouses_files_are_read_only_where_ours_are_absent(repo, home, monkeypatch):
    write(home, {".config/treehouse/config.toml": 'base_branch = "theirs"'})
    write(repo, {"treehouse.toml": "max_trees = 3"})
    assert config.load(str(repo))[:3] == (3, "", "theirs")
    write(home, {"xdg/treeward/config.toml": ""})
    write(repo, {"treeward.toml": ""})
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home / "xdg"))
    assert config.load(str(repo))[:3] == (16, "", "")


def test_a_file_as_people_save_it(repo, home):
    (repo / "treeward.toml").write_bytes(b'\xef\xbb\xbf# caf\xc3\xa9\r\nroot = "~/my pools"\r\n')
    assert get().is_relative_to(home / "my pools")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("max_trees = 4".encode("utf-16"), "not UTF-8"),
        (b"# caf\xe9\n", "not UTF-8"),
        (b"\nroot = ~/x", "line 2"),
        (b'max_trees = "4"', "max_trees must be a whole number"),
        (b"max_trees = true", "max_trees must be a whole number"),
        (b'[hooks]\npost_create = "make"', "hooks.post_create must be a list"),
        (b"#" * (2 << 20), "at most 1 MiB"),
    ],
    ids=range(7),
)
def test_a_bad_file_is_named_with_its_cause(repo, content, cause):
    (repo / "treeward.toml").write_bytes(content)
    with pytest.raises(TreewardError, match=f"treeward.toml.*{cause}"):
        config.load(str(repo))


def test_a_bad_variable_is_named(repo):
    errors = treeward("status", env={**os.environ, "TREEHOUSE_MAX_TREES": "many"}, status=1).stderr
    assert errors.startswith("TREEHOUSE_MAX_TREES must be")


@pytest.mark.parametrize(
    ("content", "meant"),
    [
        ("max_tree = 4", "max_trees"),
        ("[hooks]\nroot = 'x'", "root"),
        ("post_create = []", "hooks.post_create"),
    ],
)
def test_a_misspelt_key_is_named(repo, content, meant):
    write(repo, {"treeward.toml": content})
    assert f"did you mean {meant}?" in treeward("status").stderr


@pytest.mark.parametrize("word", ["plain", "two words", "it's $HOME `x`", "a\nb\x1b[0m'\\", "\udcff", ""])
def test_a_hint_can_be_pasted_into_a_shell(word):
    hint = text.command("printf", "%s", word)
    assert hint.isprintable()
    assert treeward("reap", "--", "bash", "-c", hint).stdout == word
