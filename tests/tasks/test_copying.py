"""`--with-changes` looks at its files a folder at a time."""

from tests.support import write
from tests.support.pool import configure_user
from tests.tasks.support import start


def test_set_up_leaves_no_log_beside_a_copied_database_and_any_name_may_be_copied(repo, home):
    configure_user(home, "[hooks]\npost_create = ['touch dev.db-wal data/dev.db-journal']")
    (repo / ".git/info/exclude").write_text("dev.db-*\n")
    names = ["dev.db", "data/dev.db", "n" * 255]
    write(repo, dict.fromkeys(names, "mine"))
    path = start("x", "true", "--with-changes")
    assert [(path / name).read_text() for name in names] == ["mine"] * 3
    assert not list(path.glob("**/dev.db-*"))
