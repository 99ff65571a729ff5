"""A hand-out looks at the slot after its fetch, and takes it to whatever the base has become."""

import os
import random
import shutil

from tests.support import git, script, treeward
from tests.support.pool import assert_clean, get, rescues


def test_what_is_written_in_an_idle_slot_during_the_fetch_is_seen(repo, home):
    treeward("return", idle := get())
    serving = script(home / "serve", f'echo mine > {idle}/README; exec git upload-pack "$@"')
    git(repo, "config", "remote.origin.uploadpack", serving)
    assert get() != idle
    assert (idle / "README").read_text() == "mine\n"


def test_a_slot_follows_any_change_of_the_base(repo):
    treeward("return", idle := get())
    chance, names = random.Random(1), ["a", "a/b", "a/b/c", "d/e", "d/f", ":(top)g*", "-h"]
    for _ in range(12):
        for name in chance.sample(names, 2):
            path = repo / name
            for step in (path, *path.parents[: name.count("/")]):
                if step.is_symlink() or step.is_file():
                    step.unlink()
            shutil.rmtree(path, ignore_errors=True)
            kind = chance.choice(["file", "file", "program", "link", "gone"])
            path.parent.mkdir(parents=True, exist_ok=True)
            if kind == "link":
                path.symlink_to("README")
            elif kind != "gone":
                path.write_text(str(chance.random()))
                os.chmod(path, 0o755 if kind == "program" else 0o644)
        git(repo, "add", "--all")
        git(repo, "commit", "-q", "--allow-empty", "-m", "move")
        assert get() == idle
        assert_clean(idle, git(repo, "rev-parse", "HEAD"))
        assert not [place for place, folders, files in os.walk(idle) if not (folders or files)]
        treeward("return", idle)
    assert rescues() == []
