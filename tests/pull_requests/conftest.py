import os
import shutil
import tempfile
from pathlib import Path

import pytest

from tests.pull_requests.github import GitHub
from tests.pull_requests.support import log_in
from tests.support import ROOT, git, require, require_pid_namespace, script, write
from tests.vcs.jj.support import jj


@pytest.fixture
def forge(repo, home):
    """`origin` is acme/app on github.com, whose URLs lead to a scratch directory. gh is not set up."""
    root = home.parent / "hub"
    (root / "acme").mkdir(parents=True)
    (home.parent / "origin.git").rename(root / "acme/app.git")
    git(home, "config", "--global", f"url.{root}/.insteadOf", "https://github.com/")
    git(repo, "remote", "set-url", "origin", "https://github.com/acme/app.git")
    with tempfile.TemporaryDirectory(dir="/tmp") as short:  # a socket's path is at most about 100 bytes
        write(home, {".config/gh/config.yml": f'version: "1"\nhttp_unix_socket: {short}/socket\n'})
        stand_in = GitHub(root, Path(short, "socket"))
        yield stand_in
        stand_in.close()


@pytest.fixture
def github(forge, home, monkeypatch, tmp_path_factory):
    """With a copy of the real gh, which has a dummy token, none of our variables, and no network."""
    require_pid_namespace()
    copy = tmp_path_factory.getbasetemp() / "gh"
    if not copy.exists():
        shutil.copy(require("gh"), copy)
    log_in(home, "github.com")
    script(home / "bin/gh", f'exec unshare -Urn env -i HOME="$HOME" GH_TELEMETRY=0 {copy} "$@"')
    monkeypatch.setenv("PATH", f"{home / 'bin'}{os.pathsep}{os.environ['PATH']}")
    return forge


@pytest.fixture(params=["git", "jj"])
def commit_in(request, forge, repo, monkeypatch):
    """Makes the clone git's or jj's. Gives a function that makes the script which commits a file there."""
    if request.param == "git":
        return lambda name, content="x": (
            f"echo {content} > {name}; git add {name}; git commit -qm 'Add {name}'"
        )
    require("jj")
    monkeypatch.setenv("PATH", f"{ROOT / '.tools' / 'newest-git'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("JJ_USER", "Test")
    monkeypatch.setenv("JJ_EMAIL", "test@example.invalid")
    monkeypatch.chdir(repo.parent)
    shutil.rmtree(repo)
    jj(repo.parent, "git", "clone", "--no-colocate", "https://github.com/acme/app.git", repo)
    monkeypatch.chdir(repo)
    return lambda name, content="x": f"echo {content} > {name}; jj commit -m 'Add {name}'"
