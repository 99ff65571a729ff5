"""The guard and the pool together."""

import sys
from pathlib import Path

import pytest

from tests.guard.asking import check_shell
from tests.guard.host import state
from tests.guard.test_session import refused, reopened, writes
from tests.support import git, require_linux, treeward, wait_until, write
from tests.support.pool import status_of
from treeward import Pool
from treeward.guard import reports
from treeward.process import table
from treeward.process.terminate import end_all, may_live


def get(runner):
    """A slot that the process `runner` has leased."""
    program = "import os; from treeward import Pool; print(Pool().lease(holder_pid=os.getppid()).path)"
    return Path(runner.run(sys.executable, "-c", program).stdout.strip())


@pytest.fixture
def lease(repo):
    """Lease slots to this process, as an orchestrator of many agents would."""
    return lambda: Pool(repo).lease(holder="orchestrator", fetch=False)


def test_a_session_in_a_slot_stays_out_of_the_other_worktrees(session, agent, lease, repo, other):
    own, sibling = lease().path, lease().path
    (own / "link").symlink_to(repo)
    one = session(own, pid=agent().process.pid)
    for path in (repo / "src/app.py", sibling / "src/app.py", "link/src/app.py", "../../2/app/src/app.py"):
        with refused(f"so use {own}/src/app.py instead"):
            writes(one, path)
    for command in (f"touch {repo}/a", f"git -C {repo} commit -m x", f"cd {sibling} && rm README"):
        with refused(f"works in {own}"):
            check_shell(one, command, str(own))
    with refused(f"works in {own}"):
        check_shell(one, "make", str(repo))
    assert one.state == "lazy"
    writes(one, other / "file")
    check_shell(one, f"cp {repo}/README . && rm -f {repo}/.git/worktrees/x/index.lock", str(own))
    with refused(f"works in {own}"):
        check_shell(one, "make", str(repo))
    assert (set(one.roots), state(repo)) == ({str(own), str(other)}, "free")


def test_a_session_enters_its_own_slots_and_no_live_holders(session, agent, repo):
    ours, theirs = agent(), agent()
    first, second, foreign = get(ours), get(ours), get(theirs)
    in_slot = session(first, pid=ours.process.pid)
    writes(in_slot, second / "file")
    in_slot.close()
    in_main = session(repo, pid=ours.process.pid)
    with refused(f"leased to .*pid {theirs.process.pid}"):
        writes(in_main, foreign / "file")
    theirs.kill()
    writes(in_main, foreign / "file", first / "file")


def test_an_agent_can_lease_use_and_return_a_slot_by_itself(agent, repo):
    one = agent()
    assert one.shell("treeward --lease") == ""
    slot = one.run("treeward", "--lease").stdout.strip()
    just_after = treeward("get", "--lease").stdout.strip()
    assert one.write(f"{slot}/file") == ""
    assert "leased to" in one.write(f"{just_after}/file")
    assert one.shell(f"treeward return {slot}") == ""
    assert one.run("treeward", "return", slot).returncode == 0
    assert (one.write(repo / "file"), state(slot)) == ("", "free")


def test_a_lease_is_the_asking_sessions_alone_and_still_is_after_a_resume(agent, repo):
    daemon = agent("codex", flags=["--managed-daemon"])
    neighbour = daemon.session
    daemon.hook("SessionStart")
    daemon.session = "asker"
    daemon.hook("SessionStart")
    slot = daemon.run("treeward", "get", "--lease", env={"CODEX_THREAD_ID": "asker"}).stdout.strip()
    daemon.hook("SessionEnd")
    assert "leased to" in daemon.write(f"{slot}/file", session_id=neighbour)
    assert agent("codex", session="asker").write(f"{slot}/file") == ""


def test_a_lease_that_somebody_else_resumes_is_no_longer_the_askers(agent, repo):
    one, command = agent(), ("get", "--lease", "--lease-holder", "job", "--resume")
    one.hook("SessionStart")
    slot = one.run("treeward", *command).stdout.strip()
    treeward(*command)
    assert "leased to job" in one.write(f"{slot}/file")


@pytest.mark.parametrize("pooled", [True, False])
def test_an_isolated_subagent_is_held_to_its_worktree(agent, repo, other, pooled):
    one = agent()
    assert one.write(repo / "file") == ""
    sibling = one.send("WorktreeCreate", name="agent-a0000001").stdout.strip()
    if pooled:
        own = one.send("WorktreeCreate", name="agent-a0000002").stdout.strip()
    else:
        git(repo, "worktree", "add", own := repo / ".claude/worktrees/agent-a0000002")
    isolated = {"agent_id": "a0000002", "cwd": own}
    for place in (repo, sibling):
        refusals = (
            one.write(f"{place}/README", **isolated),
            one.shell(f"sed -i s/a/b/ {place}/README", **isolated),
            one.tool("mcp__files__write_file", {"path": f"{place}/README"}, **isolated),
        )
        assert all(f"so use {own}/README instead" in each for each in refusals)
    assert one.shell(f"cp {repo}/README a && git commit -m x", **isolated) == ""
    assert one.write(other / "file", **isolated) == ""
    assert one.write(repo / "file", agent_id="a0000003") == one.write(f"{own}/file") == ""


def test_a_slot_with_a_writer_is_not_handed_out(agent, lease, repo):
    with lease() as first:
        pass
    writer = agent()
    writer.type(f"/treeward:implement {first.path}")
    assert lease().path != first.path
    writer.kill()
    wait_until(lambda: state(first.path) == "free")
    assert lease().path == first.path


@pytest.mark.parametrize("wrote", [False, True])
def test_a_resumed_session_whose_slot_went_to_another_lease_stays_guarded(session, agent, repo, wrote):
    holder = agent()
    slot = get(holder)
    one = session(slot)
    if wrote:
        writes(one, "file")
    saved = reopened(one)
    same = session(slot, saved=saved)
    assert not same.guarded
    same.close()
    holder.kill()
    assert get(agent()) == slot
    resumed = session(slot, saved=saved)
    with refused("another lease"):
        writes(resumed, "file")
    with refused("another lease"):
        session(slot, saved=reopened(resumed), pid=agent().process.pid).implement()
    assert session(repo, saved=saved).state == "plan"
    assert (state(slot), state(repo)) == ("free", "free")
    resumed.implement([str(slot)])
    assert reports.segment(resumed) == "implement leases:1"


def test_a_slot_that_is_taken_back_under_a_session_is_lost(session, lease):
    held = lease()
    one = session(held.path)
    held.release()
    with refused("lost its write lock"):
        writes(one, "file")


def test_an_unreadable_slot_record_permits_no_write(session, lease, repo):
    slot = lease().path
    (slot.parent / "treeward-slot.json").write_text("")
    with refused("unreadable"):
        writes(session(repo), slot / "file")
    assert session(slot).state == "plan"


def test_claude_codes_worktrees_come_from_the_pool_and_go_back_only_if_safe(agent, repo):
    one, stranger = agent(), agent()
    slot = one.send("WorktreeCreate", name="fix").stdout.strip()
    assert one.send("WorktreeCreate", name="fix").stdout.strip() == slot
    assert one.write(f"{slot}/README", cwd=slot) == ""
    write(slot, {"README": "edited"})
    assert "another holder" in stranger.send("WorktreeRemove", worktree_path=slot).stderr
    assert "kept" in one.send("WorktreeRemove", worktree_path=slot).stderr
    assert Path(slot, "README").read_text() == "edited"
    write(slot, {"README": "one\n"})
    assert one.send("WorktreeRemove", worktree_path=slot).returncode == 0
    assert one.write(repo / "file") == ""
    assert stranger.send("WorktreeCreate", name="next").stdout.strip() == slot


def test_a_slot_that_two_agents_share_is_each_ones_until_both_are_done(session, agent, repo):
    first, second, third = agent(), agent(), agent()
    (slot,) = {each.send("WorktreeCreate", name="fix").stdout.strip() for each in (first, second, third)}
    write(slot, {"draft": "x"})
    assert "still running" in second.send("WorktreeRemove", worktree_path=slot).stderr
    assert Path(slot, "draft").exists()
    third.kill()
    with refused(f"leased to .*pid {first.process.pid}"):
        writes(session(repo, pid=second.process.pid), f"{slot}/file")
    assert "draft" in first.send("WorktreeRemove", worktree_path=slot).stderr
    Path(slot, "draft").unlink()
    assert first.send("WorktreeRemove", worktree_path=slot).returncode == 0


def test_a_new_file_keeps_an_agents_worktree_after_it_exits(agent, repo):
    one = agent()
    write(slot := one.send("WorktreeCreate", name="fix").stdout.strip(), {"feature.py": "x"})
    one.kill()
    assert status_of(slot)["status"] == "leased" and Path(slot, "feature.py").exists()


def test_an_earlier_holder_may_still_enter_a_slot_that_was_resumed(session, agent, repo):
    first, second = agent(), agent()
    for each in (first, second):
        slot = each.send("WorktreeCreate", name="fix").stdout.strip()
    one = session(repo, pid=first.process.pid)
    writes(one, f"{slot}/file")
    assert slot in one.roots


def job(one, cwd, *, of=None, pid=None, kind="agent"):
    """A detached process with the variables that Claude Code gives to the model's shell. Returns its pid."""
    require_linux("the environments of system programs")
    marks = {"CLAUDE_CODE_SESSION_ID": of or one.session, "CLAUDE_PID": str(pid or one.process.pid)}
    script = 'cd "$0"; sleep 120 >/dev/null 2>&1 & echo $!'
    return table.read(
        int(one.run("sh", "-c", script, cwd, env=marks | {"AI_AGENT": f"claude_{kind}"}).stdout)
    )


@pytest.mark.parametrize("how", ["began there", "entered later", "removed it"])
def test_a_sessions_jobs_in_its_worktree_end_with_it_and_no_others(agent, repo, how):
    one = agent()
    slot = one.send(
        "WorktreeCreate", name="fix", transcript_path=__file__ * (how != "began there")
    ).stdout.strip()
    if how == "began there":
        one.hook("SessionStart", cwd=slot, source="startup")
    inside, outside = job(one, slot), job(one, repo)
    others = [job(one, slot, pid=1), job(one, slot, kind="harness"), job(one, repo, of="another")]
    ending, staying = ([inside, outside], others) if how == "began there" else ([inside], [outside, *others])
    try:
        one.send("WorktreeRemove", worktree_path=slot) if how == "removed it" else one.kill()
        wait_until(lambda: not any(map(may_live, ending)))
        assert all(map(may_live, staying))
    finally:
        end_all(lambda: list(filter(may_live, ending + staying)))


def test_removing_a_worktree_ends_the_jobs_from_before_a_clear_and_frees_the_slot(agent, repo):
    one = agent()
    slot = one.send("WorktreeCreate", name="fix").stdout.strip()
    earlier = job(one, slot, of="cleared")
    try:
        assert one.send("WorktreeRemove", worktree_path=slot).returncode == 0
        assert not may_live(earlier) and status_of(slot)["status"] == "available"
    finally:
        end_all(lambda: list(filter(may_live, [earlier])))
