"""Pi's /new does not end plan mode."""


def test_plan_outlasts_a_new_session_until_the_user_ends_it(pi, repo):
    session = pi("--implement")
    session.command("/plan")
    session.call("new_session")
    assert session.status == "plan"
    session.command("/lazy")
    session.call("new_session")
    assert session.status == "implement leases:1 (app)"
