"""`--with-changes` looks at its files a folder at a time."""

from tests.support import write
from tests.support.pool import configure_user
from tests.tasks.support import start
from treeward.vcs import trees


def test_set_up_leaves_no_log_beside_a_copied_database_and_any_name_may_be_copied(repo, home):
    configure_user(home, "[hooks]\npost_create = ['touch dev.db-wal data/dev.db-journal']")
    (repo / ".git/info/exclude").write_text("dev.db-*\n")
    names = ["dev.db", "data/dev.db", "n" * 255]
    write(repo, dict.fromkeys(names, "mine"))
    path = start("x", "true", "--with-changes")
    assert [(path / name).read_text() for name in names] == ["mine"] * 3
    assert not list(path.glob("**/dev.db-*"))


def test_nothing_is_copied_through_a_link_that_has_taken_a_folders_place(repo, tmp_path):
    (repo / "src").rename(tmp_path / "moved")
    (repo / "src").symlink_to(tmp_path / "moved")
    assert trees.present(str(repo), ["src", "src/app.py", "README", "README/x"]) == ["src", "README"]
    assert (start("x", "true", "--with-changes") / "src").readlink() == tmp_path / "moved"
