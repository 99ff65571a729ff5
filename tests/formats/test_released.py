"""What each released version stored must open whole. The samples were written by that version."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support import git, make_repo, treeward
from tests.support.pool import configure, get, record_file, restore_latest, status_of
from treeward.guard.selection import Selection

pytestmark = pytest.mark.parametrize(
    "samples", sorted(Path(__file__).parent.glob("v*")), ids=lambda p: p.name
)


@pytest.fixture
def dated_repo(home, monkeypatch):
    """The repository that the samples came from, commit for commit."""
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_DATE", "2020-01-01T00:00:00Z")
    repo = make_repo(home.parent / "app")
    monkeypatch.chdir(repo)
    return repo


def test_a_slot_record(dated_repo, samples):
    path = get()
    places = {
        key: json.loads(record_file(path).read_text())[key] for key in ("path", "store", "admin", "repo")
    }
    stored = json.loads((samples / "treeward-slot.json").read_text())
    record_file(path).write_text(json.dumps({**stored, **places}))
    listed = status_of(path)
    assert (listed["lease_id"], listed["lease_holder"]) == (stored["lease"]["id"], "agent")
    assert (listed["status"], listed["port"]) == ("leased", stored["port"])


def test_a_rescue(dated_repo, home, samples):
    shutil.copytree(samples / "rescue", home / ".treeward/rescue/20200101-000000-000000")
    path = restore_latest()
    assert git(path, "status", "--porcelain") == "MM README\n D src/app.py\n?? note"
    assert [git(path, "show", name) for name in ("HEAD:committed", ":README")] == ["c", "staged"]
    assert (path / "README").read_text() == "unstaged\n"


def test_trust(dated_repo, samples):
    configure(dated_repo, '[hooks]\npre_destroy = ["true"]')
    stored = (samples / "treeward-trust.json").read_text().replace("/scratch", str(dated_repo.parent))
    (dated_repo / ".git/treeward-trust.json").write_text(stored)
    assert "was not run" not in treeward("destroy", "--yes", "--include-leased", get()).stderr


def test_a_saved_guard_session(samples):
    saved = Selection.from_json(json.loads((samples / "guard-session.json").read_text()))
    assert (saved.mode, saved.roots, saved.files) == ("implement", ("/scratch/app",), ("/scratch/notes",))
    assert saved.slots == (("/scratch/app", "0" * 32),) and saved.implicit
