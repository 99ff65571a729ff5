import json
import os

from tests.support import treeward, write
from tests.support.pool import Holder, get, record_file, status_of


def test_it_shows_the_slot_from_any_depth_and_through_a_link(repo, home):
    get()
    slot = get("-b", "topic")
    write(slot, {"deep/er/file": ""})
    (home / "link").symlink_to(slot / "deep/er")
    inside = {"cwd": home / "link"}
    assert treeward("current", "--path", **inside).stdout == f"{slot}\n"
    assert treeward("current", **inside).stdout == treeward("status").stdout.splitlines(keepends=True)[-1]
    shown = json.loads(treeward("current", "--json", **inside).stdout)
    assert shown == {"in_worktree": True, **status_of(slot)} and shown["changed_files"]


def test_outside_a_slot_it_fails_whatever_the_variables_say(repo, home):
    slot = get()
    for place in (repo, home, slot.parent):
        outside = {"cwd": place, "env": {**os.environ, "TREEWARD_DIR": str(slot)}, "status": 1}
        quiet = treeward("current", "--path", **outside)
        assert (quiet.stdout, quiet.stderr) == ("", "")
    assert treeward("current", "--json", **outside).stdout == '{"in_worktree":false}\n'
    assert "not in a slot" in treeward("current", **outside).stderr


def test_it_frees_no_dead_holders_slot(repo, spawn):
    dead, mine = Holder(spawn), get()
    dead.die()
    before = record_file(dead.path).read_bytes()
    treeward("current", "--json", cwd=mine)
    assert record_file(dead.path).read_bytes() == before
