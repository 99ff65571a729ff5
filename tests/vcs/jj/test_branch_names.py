import pytest

from tests.support import commit, git, treeward
from tests.support.pool import get
from tests.vcs.jj.support import jj, log


@pytest.mark.parametrize("name", ["origin/topic", "topic@origin", "refs/heads/topic"])
def test_a_remotes_bookmark_is_refused_with_its_own_name(upstream, repo, name):
    tip = commit(upstream, {"topic": "x"})
    git(upstream, "push", "-q", "origin", "HEAD:refs/heads/topic")
    refusal = treeward("get", "--lease", "-b", name, status=1).stderr
    assert "topic" not in jj(repo, "bookmark", "list")
    assert log(get("-b", refusal.split()[-1]), "@-") == [tip]
