from tests.pool.test_authorship import assert_warns_until_mended
from tests.support import write


def test_an_identity_for_the_main_workspace_alone(repo, home, monkeypatch):
    monkeypatch.delenv("JJ_EMAIL")
    scope = f'[[--scope]]\n--when.workspaces = ["{repo}"]\nuser.email = "work@example.invalid"\n'
    write(home, {".config/jj/config.toml": f'user.email = "test@example.invalid"\n{scope}'})
    assert_warns_until_mended()
