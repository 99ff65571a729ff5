import os

from tests.support import treeward, write
from tests.support.pool import get, land, rescues


def test_a_relative_link_leads_to_the_same_file_if_it_leaves_the_repository(repo, home):
    land(repo, {".worktreeinclude": ".env\n*.log\n"})
    write(home, {"secrets/env": "KEY=1", "secrets/inner/x": ""})
    (repo.parent / "hop").symlink_to(home / "secrets/inner")
    links = {".env": "../home/secrets/env", "src/.env": "./../../hop/../env", "src/own.log": "../README"}
    for path, target in links.items():
        (repo / path).symlink_to(target)
    slot = get()
    assert (slot / ".env").read_text() == (slot / "src/.env").read_text() == "KEY=1"
    assert os.readlink(slot / "src/own.log") == "../README"
    (slot / ".env").unlink()
    (slot / ".env").symlink_to(home / "secrets/env")  # made again, as it was
    treeward("return", slot)
    assert not rescues() and not os.path.lexists(slot / ".env")
    assert (home / "secrets/env").read_text() == "KEY=1"
