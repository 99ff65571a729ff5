"""Which submodules a step is kept from moving."""

import pytest

from tests.support import commit, git, make_repo, run, write
from treeward.pool.steps import submodules


@pytest.fixture
def library(repo):
    git(
        repo,
        "submodule",
        "add",
        "-q",
        "--name",
        "lib",
        make_repo(repo.parent / "library", origin=None),
        "lib",
    )
    git(repo, "commit", "-qm", "library")
    return repo / "lib"


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ('[submodule "lib"]\n\tpath = lib ; vendored\n', "lib"),
        ('[Submodule "v1.0"] Path = "lib"\n', "v1.0"),
        ('\ufeff[submodule "a \\"b\\""]\r\n\tpath = lib\r\n', 'a "b"'),
    ],
)
def test_the_file_is_read_as_git_reads_it(repo, library, content, name):
    (repo / ".gitmodules").write_bytes(content.encode())
    assert submodules.holding_still(str(repo), ["lib/README"]) == {f"submodule.{name}.update": "none"}


def test_a_file_that_git_cannot_parse_is_no_error_and_moves_no_submodule(repo, library):
    commit(library, {"mine": "work\n"})
    write(repo, {".gitmodules": "<<<<<<< ours\n" + (repo / ".gitmodules").read_text()})
    assert submodules.holding_still(str(repo), ["lib"]) == {}
    run("sh", "-c", "git submodule update --init || true", cwd=repo)
    assert (library / "mine").exists()


def test_with_no_file_git_is_not_started(repo, monkeypatch):
    monkeypatch.setenv("PATH", "/nonexistent")
    assert submodules.holding_still(str(repo), ["lib"]) == {}
