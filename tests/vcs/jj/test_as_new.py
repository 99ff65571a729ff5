from tests.pool.release.test_as_new import UNTIDY, looks
from tests.support import run, treeward
from tests.support.pool import get


def test_the_next_holder_has_the_modes_and_folders_of_a_new_workspace(repo):
    path = get()
    before = looks(path)
    run("sh", "-ec", UNTIDY, cwd=path)
    treeward("return", path)
    assert get() == path and looks(path) == before
