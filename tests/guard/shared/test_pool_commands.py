"""treeward's own commands, judged by their targets."""

import os

from tests.background.support import end_servers
from tests.guard.asking import check_shell
from tests.guard.host import StandIn
from tests.guard.test_session import refused
from tests.support import contents, require, treeward, write
from tests.support.pool import get
from tests.tasks.support import Running, committing, start
from treeward import Pool
from treeward.pool import activity
from treeward.process import identity

ON_A_TASK = (
    *("return --force {}", "return {}", "destroy {} --yes --include-leased", "land {}", "park ours {}"),
    *("rename {} other", "exec {} -- make", "run {} -- make", "resume {}", "lease {}", "enter {}"),
    *("--root ~ return --force {}", "send {} hello", "send {} -- --help", "stop {}", "run {} -d -p --help"),
)


def test_no_command_acts_on_anothers_slot_or_task(guard, repo, spawn):
    ours, theirs = start("ours"), Running(spawn, "theirs")
    refusal = guard(ours)
    for command in ON_A_TASK:
        assert "the task theirs" in refusal("treeward " + command.format("theirs")), command
        assert refusal("treeward " + command.format("ours")) == "", command
    for command in (
        *(
            "treeward return --force 2",
            f"treehouse return --force {theirs.path}",
            "treeward return ../../2/app",
        ),
        *(
            f"cd {theirs.path} && treeward return --force",
            "treeward return --all --force",
            "treeward exec --all -- make",
        ),
        *("treeward destroy --all --yes .", "treeward list --json | jq -r '.[].name' | xargs treeward park"),
        "python -m treeward return --force theirs",
        *("treehouse destroy --yes=true theirs", "treehouse return --all=true --if-clean"),
    ):
        assert "the task theirs" in refusal(command), command
    for command in (
        *(
            "treeward return --force",
            "treeward land",
            "treeward rename better",
            "treeward land --dry-run theirs",
        ),
        *(
            "treeward destroy theirs",
            "treeward exec theirs -- git log",
            "treeward run new -- make",
            "treeward run -- make",
        ),
        *(
            "treeward enter --print-path theirs",
            'slot=$(treeward get --lease); treeward return --force "$slot"',
        ),
        "treeward rescue drop --older-than 0s",
    ):
        assert refusal(command) == "", command
    assert "only the user" in refusal("treeward rescue drop --older-than 0s --yes")
    theirs.finish()


def test_only_a_session_outside_the_slots_looks_after_stopped_tasks(guard, repo, spawn):
    start("resting", committing("file"))
    treeward("park", "resting")
    in_slot, _, running = guard(start("ours")), start("stopped"), Running(spawn, "running")
    leased = get("--no-fetch", "--lease-holder", "nightly")
    in_main = guard(repo)
    for name in ("stopped", "resting"):
        assert name in in_slot(f"treeward land {name}") and in_main(f"treeward land {name}") == ""
    assert "is held by" in in_main("treeward return --force running")
    assert "leased to nightly" in in_main(f"treeward return --force {leased}")
    assert "leased to nightly" in in_main("treeward get --lease --resume --lease-holder nightly")
    assert in_slot("touch file") == "" and "being written by" in in_main("treeward park ours")
    running.finish()


def test_a_session_steers_the_tasks_that_it_has_started_and_no_others(spawn, repo, home):
    require("tmux")
    start("earlier"), start("stopped"), start("parked"), treeward("park", "parked")
    boss, other = StandIn(spawn, cwd=repo), StandIn(spawn, cwd=start("other"))
    for one in (boss, other):
        one.hook("SessionStart", source="startup")
    try:
        for name in ("new", "earlier"):
            assert boss.shell(f"treeward run {name} -d -p 'Fix it'") == ""
            assert boss.run("treeward", "run", name, "-d", "--", "sleep", "170").returncode == 0
            for command in (f"send {name} hello", f"stop {name}", f"land {name}"):
                assert boss.shell(f"treeward {command}") == "" and name in other.shell(f"treeward {command}")
        assert other.shell("treeward wait new; treeward show new") == ""
        for command in ("send stopped hello", "send parked hello", "stop other", "stop --all", "attach new"):
            assert boss.shell(f"treeward {command}"), command
    finally:
        end_servers(home)


def test_a_reader_changes_nothing_beside_a_dead_holders_slot(repo, home, spawn):
    start("ours")
    holder = spawn("sh", "-c", "treeward get --lease --no-fetch --lease-holder-pid $$ > ../slot; true")
    holder.wait()
    write(slot := (repo.parent / "slot").read_text().strip(), {"new.py": "x"})
    before = contents(home)
    for reader in (("rescue", "list"), ("rescue",), ("diff", "ours"), ("list",)):
        treeward(*reader, env=os.environ | {"PI_SESSION_ID": "planning"})
        assert contents(home) == before, reader
    treeward("list")
    assert not os.path.exists(f"{slot}/new.py")


def test_a_subagent_does_not_return_its_siblings_slot(session, repo):
    one = session(repo)
    first, second = (str(Pool(repo).lease(fetch=False).path) for _ in range(2))
    sibling = activity.Activity("claude-code", "s", identity.identify(os.getpid()), activity.WORKING)
    sibling.subagent = True
    activity.write(os.path.dirname(second), "sibling", sibling)
    with refused("has a subagent in it"):
        check_shell(one, f"treeward return --force {second}", first)
    for place in (second, str(repo)):
        check_shell(one, f"treeward return --force {second}", place)


def test_a_switch_that_is_turned_off_makes_nothing_harmless(guard, repo):
    ours, _ = start("ours"), start("theirs")
    refusal = guard(ours)
    for command in ("treehouse enter theirs --print-path", "treeward land theirs --dry-run"):
        assert refusal(command) == refusal(f"{command}=true") == ""
        for ending in ("=false", "=$x", f" {command.split()[-1]}=0"):
            assert "the task theirs" in refusal(command + ending), ending
