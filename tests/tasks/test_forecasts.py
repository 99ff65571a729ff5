"""`list` remembers its merges and packs many files at once. Neither may change an answer."""

import os

import pytest

from tests.support import BAD_BYTE, contents, git, write
from tests.support.pool import land
from tests.tasks.support import start
from treeward import Tasks
from treeward.tasks import forecasts
from treeward.vcs.git import merging

LINES = "".join(f"{number}\n" for number in range(20))


@pytest.fixture
def merged(monkeypatch):
    """The pairs of commits that git has been asked to merge."""
    asked, real = [], merging.merge_each
    monkeypatch.setattr(merging, "merge_each", lambda git, pairs: asked.extend(pairs) or real(git, pairs))
    return asked


def rivals(repo):
    return {each.name: [conflict.other for conflict in each.conflicts] for each in Tasks(repo).list()}


def three_tasks(repo):
    land(repo, {"shared": LINES})
    paths = [start(name) for name in "abc"]
    for path, line in zip(paths, ("2\n", "2\n", "18\n"), strict=True):
        write(path, {"shared": LINES.replace(line, f"{path}\n", 1)})
    return paths


def test_a_forecast_stands_until_something_that_decides_it_changes(repo, merged, tmp_path):
    def look():
        merged.clear()
        return rivals(repo)["a"], len(merged)

    *_, c = three_tasks(repo)
    assert [look(), look()] == [(["b"], 3), (["b"], 0)]
    write(c, {"shared": LINES.replace("2\n", "c\n", 1)})
    assert [look(), look()] == [(["b", "c"], 2), (["b", "c"], 0)]
    write(repo, {".gitattributes": "shared merge=union\n"})
    assert [look(), look()] == [([], 3), ([], 0)]
    git(repo, "config", "merge.renames", "false")
    assert look() == ([], 3)
    # What a program will say cannot be known from its name.
    write(repo, {".gitattributes": "shared merge=mine\n"})
    git(repo, "config", "merge.mine.driver", f"test -e {tmp_path}/agreed")
    assert look() == (["b", "c"], 3)
    (tmp_path / "agreed").touch()
    assert look() == ([], 3)


def test_the_memory_is_bounded_and_its_loss_changes_no_answer(repo, monkeypatch):
    memory = three_tasks(repo)[0].parent.parent / forecasts.FILE
    before, expected = contents(repo / ".git"), {"a": ["b"], "b": ["a"], "c": []}
    assert rivals(repo) == expected
    whole = memory.read_bytes()
    for damaged in (whole.replace(b"shared", b"sharee"), whole[:-9], b"\0\xff"):
        memory.write_bytes(damaged)
        assert rivals(repo) == expected and memory.read_bytes() == whole
    memory.unlink()
    monkeypatch.setattr(forecasts, "_LARGEST", 70)
    assert rivals(repo) == expected and 0 < len(memory.read_bytes().partition(b"\n")[2]) <= 70
    memory.unlink()
    memory.mkdir()  # so that not even root can read or write it
    assert rivals(repo) == expected
    assert contents(repo / ".git") == before and not list(memory.parent.glob("*.tmp-*"))


@pytest.mark.parametrize("autocrlf", ["false", "input"])
def test_many_files_are_stored_as_git_add_stores_them(repo, autocrlf):
    git(repo, "config", "core.autocrlf", autocrlf)
    git(repo, "config", "filter.shout.clean", "tr a-z A-Z")
    path = start("x")
    rules = (
        "*.txt text\n*.bin -text\n*.loud filter=shout\n*.id ident\n*.wide working-tree-encoding=UTF-16LE\n"
    )
    write(path, {".gitattributes": rules, **{f"many/{number}": f"{number % 9}\n" for number in range(60)}})
    odd = dict.fromkeys(("a.txt", "a.bin", "a.plain", f'a "\\\n{BAD_BYTE}'), b"a\r\nb\r\n")
    odd |= {"a.loud": b"quiet\n", "a.id": b"$Id: 12 $\n", "a.wide": b"a\0\n\0", "empty": b""}
    for name, content in {**odd, "large": b"line\n" * 9000}.items():
        (path / name).write_bytes(content)
    (path / "many/1").chmod(0o755)
    # git does not follow a link that has taken a folder's place.
    os.rename(path / "src", path / "moved")
    (path / "src").symlink_to("moved")
    shown = Tasks(repo).diff("x", "--raw", "--no-abbrev")
    git(path, "add", "--all")
    assert shown.strip() == git(path, "diff", "--cached", "--raw", "--no-abbrev").strip()
