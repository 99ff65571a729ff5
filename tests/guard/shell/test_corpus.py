"""The classifier against commands as agents type them, and the labels against what the commands do."""

import gzip
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.guard.shell.snapshot import snapshot
from tests.support import commit, git, require, require_linux, run, write
from treeward.guard.shell import READS, UNKNOWN, classify

APP = """\
import os
import sys


class Store:
    def get(self, key):
        raise KeyError(key)  # TODO


def main():
    return Store()

"""
PROJECT = {
    "README.md": "# App\n\nAn example.\nUse git commit.\n",
    "CHANGELOG.md": "## 1.0\n\nA patch.\n",
    "Makefile": ".PHONY: build\nbuild:\n\ttouch build/app\nclean:\n\trm -rf build\n",
    "package.json": '{"version": "1.0.0", "scripts": {"test": "x"}, "dependencies": {"a": "1"}}\n',
    "pyproject.toml": '[project]\nversion = "1.0"\n[tool.pytest]\n',
    ".gitignore": "build/\n",
    ".env.example": "# keys\ntoken=x\n",
    "src/app.py": APP,
    "src/util.py": "def old_name():\n    return 1\n",
    "tests/test_app.py": "from util import old_name\n",
    "docs/guide.md": "> A note\n",
    "docs/release notes.md": "None.\n",
    "config/settings.yaml": "# settings\ndebug: false\n",
    "data/users.csv": "id,name,age\n1,a,30\n2,b,40\n",
    "data/users.json": '[{"age": 40}]\n',
    "data/words.txt": "foo\nfoo\nbar\n",
    "data/more.txt": "bar\nbaz\n",
    "logs/app.log": "1 2 INFO up\n1 3 ERROR down\n",
    "scripts/build.sh": '#!/bin/sh\necho "$HOME" > build/home # not rm -rf\n',
    "fix.patch": "--- a/data/more.txt\n+++ b/data/more.txt\n@@ -1,2 +1,2 @@\n-bar\n+qux\n baz\n",
}


def load(*names):
    texts = ((Path(__file__).parent / "corpus" / f"{name}.txt").read_text() for name in names)
    return [command.rstrip("\n") for text in texts for command in text.split("\n$ ")[1:]]


READERS = load("local-reads", "other-reads")
WRITERS = load("local-writes", "other-writes")


@pytest.fixture
def project(repo):
    """A clone with history, a branch, a tag, a stash, an edit and some untracked files."""
    for program in ("bash", "jq", "make", "perl", "xxd", "file", "column", "bc"):
        require(program)
    commit(repo, PROJECT, "Add the project")
    git(repo, "tag", "v1.0.0")
    git(repo, "push", "-qu", "origin", "main")
    commit(repo, {"docs/more.md": "More.\n"})
    git(repo, "checkout", "-qb", "feature")
    commit(repo, {"src/feature.py": "pass\n"})
    git(repo, "checkout", "-q", "main")
    commit(repo, {"README": "two\n"}, "Fix a word")
    write(repo, {"CHANGELOG.md": "stashed\n"})
    git(repo, "stash", "-q")
    write(repo, {"src/app.py": APP + "main()\n", "notes.tmp": "x\n", "build/out.o": ""})
    (repo / "scripts/build.sh").chmod(0o755)
    (repo / "logs/old.log.gz").write_bytes(gzip.compress(b"INFO old\n"))
    (repo / "latest").symlink_to("logs")
    for name in ("cache", "dist"):
        (repo / name).mkdir()
    for hooks in (repo / ".git/hooks", repo.parent / "origin.git/hooks"):
        shutil.rmtree(hooks)
    run("tar", "-czf", "dist/pkg.tar.gz", "src")
    return repo


def state(project):
    """Everything in the scratch directory but git's index, whose cached times any `git status` renews."""
    found = snapshot(project.parent)
    return found.pop(str(project / ".git/index")), found


def execute(command, project):
    options = {"cwd": project, "stdin": subprocess.DEVNULL, "capture_output": True, "timeout": 60}
    return subprocess.run(["bash", "-c", command], **options)


def test_the_corpus_is_large_and_has_no_repeats():
    commands = READERS + WRITERS + load("code")
    assert len(set(commands)) == len(commands) >= 400


def test_no_writer_passes(tmp_path):
    commands = WRITERS + load("near-readers")
    assert [command for command in commands if classify(command, str(tmp_path)).effect == READS] == []


def test_nearly_every_reader_passes(tmp_path):
    found = {command: classify(command, str(tmp_path)) for command in READERS}
    refused = {command: result for command, result in found.items() if result.effect != READS}
    assert len(refused) <= 0.03 * len(READERS), refused
    assert {result.effect for result in refused.values()} <= {UNKNOWN}, "readonly must stay open to them"
    assert not any(result.targets for result in found.values() if result.effect == READS)


def test_code_is_unknown_and_readonly_lets_it_through(tmp_path):
    for command in load("code"):
        assert classify(command, str(tmp_path)).effect == UNKNOWN, command
        confined = f"treeward readonly -- bash -c {shlex.quote(command)}"
        assert classify(confined, str(tmp_path)).effect == READS, command


def test_local_readers_run_and_change_nothing(project):
    require_linux("GNU's programs")
    staged = git(project, "ls-files", "--stage")
    index, before = state(project)
    for command in load("local-reads"):
        result = execute(command, project)
        complaint = b"" if command.startswith(("time ", 'echo "checking"')) else result.stderr
        assert result.returncode in (0, 1) and not complaint, (command, result)  # 1 is "no match" or "differ"
        new_index, after = state(project)
        assert after == before, command
        assert new_index == index or git(project, "ls-files", "--stage") == staged, command
        index = new_index


def test_local_writers_change_something(project, tmp_path_factory):
    require_linux("GNU's programs")
    root = project.parent
    staged = git(project, "ls-files", "--stage")
    pristine = shutil.copytree(root, tmp_path_factory.mktemp("pristine") / "root", symlinks=True)
    for command in load("local-writes"):
        index, before = state(project)
        result = execute(command, project)
        new_index, after = state(project)
        assert after != before or git(project, "ls-files", "--stage") != staged, (command, result)
        assert classify(command, str(project)).effect != READS, command
        changed = {path for path, _ in before.items() ^ after.items()}
        restore(changed | {str(project / ".git/index")} if new_index != index else changed, root, pristine)


def restore(paths, root, pristine):
    for path in map(Path, sorted(paths, reverse=True)):
        if not path.is_dir() or path.is_symlink():
            path.unlink(missing_ok=True)
        elif not (pristine / path.relative_to(root)).exists():
            path.rmdir()
    for path in map(Path, sorted(paths)):
        original = pristine / path.relative_to(root)
        if original.is_dir() and not original.is_symlink():
            path.mkdir(exist_ok=True)
            shutil.copymode(original, path)
        elif os.path.lexists(original):
            shutil.copy2(original, path, follow_symlinks=False)
