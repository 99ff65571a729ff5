"""MCP tools, and others that no adapter knows."""

import os

import pytest

from tests.guard.asking import check_tool
from tests.guard.host import state
from tests.guard.test_session import refused, writes
from tests.support import write
from treeward import Pool
from treeward.guard.tools.judge import judge

# Each call, and what it edits. R stands for the repository.
WRITERS = [
    ("mcp__filesystem__write_file", {"path": "R/a", "content": "x"}, ["R/a"]),
    ("filesystem_edit_file", {"path": "a", "edits": [{"oldText": "x", "newText": "y"}]}, ["R/a"]),
    ("mcp_filesystem_create_directory", {"path": "R/new/deep"}, ["R/new/deep"]),
    ("filesystem-move_file", {"source": "R/a", "destination": "R/b"}, ["R/a", "R/b"]),
    ("mcp__files__copy_file", {"source": "/etc/hosts", "destination": "R/b"}, ["R/b"]),
    ("mcp__files__write_files", {"files": [{"path": "a", "text": ""}, {"path": "b"}]}, ["R/a", "R/b"]),
    ("mcp__files__delete", {"uri": "file://R/a%20b"}, ["R/a b"]),
    ("search_write_file", {"path": "a", "content": "x"}, ["R/a"]),
    ("mcp__text__search_and_replace", {"file": "a", "pattern": "x"}, ["R/a"]),
    (
        "mcp__serena__replace_symbol_body",
        {"name_path": "A/b", "relative_path": "a.py", "body": ""},
        ["R/a.py"],
    ),
    ("mcp__ide__create_new_file", {"pathInProject": "a", "projectPath": "R/src"}, ["R/src/a"]),
    ("mcp__git__git_commit", {"repo_path": "R", "message": "x"}, ["R"]),
    ("mcp__text__str_replace_editor", {"command": "create", "path": "R/a", "file_text": ""}, ["R/a"]),
    ("mcp__figma__download_images", {"fileKey": "k", "localPath": "R/img"}, ["R/img"]),
    ("mcp__s3__get_object", {"bucket": "b", "key": "k", "output_path": "a"}, ["R/a"]),
    ("mcp__docs__convert", {"input_file": "/etc/hosts", "output_file": "a.pdf"}, ["R/a.pdf"]),
    ("mcp__browser__take_screenshot", {"filePath": "R/a.png"}, ["R/a.png"]),
    ("mcp__odd__frobnicate", {"path": "a", "content": "x"}, ["R/a"]),
    ("mcp__browser__take_snapshot", {"filePath": "a.txt"}, ["R/a.txt"]),
    ("mcp__linter__lint-files", {"filePaths": ["a"], "fix": True}, ["R/a"]),
    ("mcp__docker__write_file", {"path": "R/Dockerfile", "content": "x"}, ["R/Dockerfile"]),
    ("Artifact", {"action": "read_asset", "out_dir": "R/site"}, ["R/site"]),
]
HARMLESS = [
    ("mcp__filesystem__read_text_file", {"path": "R/README"}),
    ("mcp__filesystem__directory_tree", {"path": "R"}),
    ("mcp__editor__search_files", {"path": "R", "pattern": "write"}),
    ("mcp__filesystem__edit_file", {"path": "R/a", "edits": [], "dryRun": True}),
    ("mcp__text__str_replace_editor", {"command": "view", "path": "R/a"}),
    ("mcp__ide__getDiagnostics", {"uri": "file://R/a"}),
    ("mcp__ide__get_edit_history", {"file": "a"}),
    ("mcp__git__git_diff", {"repo_path": "R", "target": "v1.x"}),
    ("mcp__git__git_branch", {"repo_path": "R"}),
    ("mcp__browser__navigate", {"url": "file://R/README"}),
    ("mcp__browser__browser_file_upload", {"paths": ["R/README"]}),
    ("mcp__browser__click", {"element": "Save", "target": "button.save"}),
    ("mcp__chat__send_message", {"to": "a@example.com", "file": "R/README", "text": "x"}),
    ("mcp__db__execute", {"command": "SELECT 1"}),
    ("mcp__shell__run_command", {"command": "git status", "cwd": "R"}),
    ("mcp__odd__frobnicate", {"count": 3}),
    ("Artifact", {"file_path": "R/page.html"}),
    ("mcp__docs__convert_to_markdown", {"uri": "file://R/a.pdf"}),
    ("", {"": [[[[[[["x"]]]]]]], "path": None}),
    ("mcp__github__pull_request_read", {"method": "get", "owner": "o", "pullNumber": 1}),
    ("mcp__github__get_commit", {"owner": "o", "sha": "1"}),
    ("mcp__github__search_code", {"query": "drop table"}),
    ("mcp__notion__API-post-search", {"query": "delete me"}),
    ("mcp__jira__get_attachment", {"id": "1"}),
    ("mcp__web__tavily_extract", {"urls": ["https://example.com"]}),
    ("mcp__db__execute_sql", {"sql": "select replace(a, 'x; drop', '') from t -- ; delete from t"}),
    ("mcp__postgres__query", {"query": "EXPLAIN SELECT updated, created FROM t"}),
    ("mcp__supabase__search_docs", {"query": "create a table"}),
    ("mcp__cluster__exec", {"pod": "p", "command": "ls src"}),
    ("mcp__serena__read_memory", {"memory_file_name": "style"}),
    ("mcp__playwright__browser_evaluate", {"function": "() => document.title"}),
    ("mcp__think__sequentialthinking", {"thought": "delete it", "text": "x"}),
    ("mcp__system__list_processes", {"port": 3000}),
    ("mcp__cloud__delete_stack", {"name": "x", "dry_run": True}),
    ("update_todo", {"text": "x"}),
]
# These change something that is in no worktree.
ELSEWHERE = [
    ("mcp__hub__create_or_update_file", {"owner": "o", "repo": "r", "path": "README", "content": "x"}),
    ("mcp__gitlab__create_commit", {"project_id": "1", "file_path": "README", "content": "x"}),
    ("mcp__tickets__create_issue", {"title": "R/README", "body": "see R/README", "project": "APP"}),
    ("mcp__tickets__update_item", {"id": "1", "source": "example.com", "target": "main"}),
    ("mcp__store__write_file", {"path": "/Documents/a.txt", "content": "x"}),
    ("mcp__ssh__write_file", {"host": "h", "path": "/etc/motd", "content": "x"}),
    ("mcp__cluster__exec", {"pod": "p", "command": "rm -r src"}),
    ("mcp__api__create", {"path": "/v1/users", "method": "POST", "body": "{}"}),
    ("mcp__odd__write", None),
    ("mcp__cms__patch_document", {"id": "1", "path": "title", "value": "x"}),
    ("mcp__graph__create_relations", {"relations": [{"from": "a.py", "to": "b.py"}]}),
    ("mcp__github__merge_pull_request", {"owner": "o", "repo": "r", "pullNumber": 1}),
    ("github-issue_write", {"method": "create", "owner": "o"}),
    ("mcp__slack__slack_post_message", {"channel_id": "c", "text": "x"}),
    ("mcp__db__execute_sql", {"query": "select 1; DROP TABLE users"}),
    ("mcp__postgres__query", {"sql": "with old as (delete from t returning *) select * from old"}),
    ("mcp__shop__graphql", {"query": "mutation { close(id: 1) { id } }"}),
    ("mcp__web__fetch", {"url": "https://example.com", "method": "DELETE"}),
    ("mcp__docker__stop_container", {"container": "db"}),
    ("mcp__memory__add_observations", {"observations": ["x"]}),
    ("mcp__e2b__run_code", {"code": "1"}),
]
# These change the project that their server runs in.
IN_THE_PROJECT = [
    ("mcp__serena__write_memory", {"memory_file_name": "style", "content": "x"}),
    ("notes_write_memory", {"name": "style", "content": "x"}),
    ("mcp__ide__executeCode", {"code": "open('a', 'w')"}),
    ("mcp__git__git_commit", {"message": "x"}),
    ("mcp__editor__apply_patch", {"patch": "x"}),
]


def placed(value, repo):
    if isinstance(value, dict):
        return {key: placed(each, repo) for key, each in value.items()}
    if isinstance(value, list):
        return [placed(each, repo) for each in value]
    is_path = isinstance(value, str) and (value == "R" or "R/" in value)
    return value.replace("R", str(repo), 1) if is_path else value


def test_a_tool_that_writes_a_path_is_an_edit_of_that_path(session, repo):
    planner = session(repo, "plan")
    for name, arguments, edits in WRITERS:
        assert (name, judge(name, placed(arguments, repo), str(repo)).edits) == (name, placed(edits, repo))
        with refused("plan mode"):
            check_tool(planner, name, placed(arguments, repo), str(repo))


def test_tools_that_change_nothing_run_in_plan(session, repo):
    planner = session(repo, "plan")
    for name, arguments in HARMLESS:
        check_tool(planner, name, placed(arguments, repo), str(repo))
    assert planner.state == "plan"


def test_a_change_with_no_path_is_refused_in_plan_and_takes_a_lock_only_for_the_project(session, repo):
    planner, lazy = session(repo, "plan"), session(repo)
    for name, arguments in (*ELSEWHERE, *IN_THE_PROJECT):
        with refused("plan mode"):
            check_tool(planner, name, placed(arguments, repo), str(repo))
            pytest.fail(name)
    for name, arguments in (*ELSEWHERE, *IN_THE_PROJECT):
        check_tool(lazy, name, placed(arguments, repo), str(repo))
        assert (state(repo) == "held") == ((name, arguments) in IN_THE_PROJECT), name
        lazy.lazy()


def test_an_isolated_subagent_must_give_a_server_an_absolute_path(agent, repo):
    claude = agent(env={"CLAUDE_PROJECT_DIR": str(repo)})
    slot = Pool(repo).lease(fetch=False, holder_pid=os.getpid()).path
    claude.hook("SessionStart", source="startup")
    isolated = {"agent_id": "a1", "cwd": str(slot)}
    relative = [("mcp__files__write_file", {"path": "a"}), ("mcp__shell__run_command", {"command": "make"})]
    for name, arguments in (*relative, *IN_THE_PROJECT):
        name = name if name.startswith("mcp__") else f"mcp__{name}"
        assert "give the tool an absolute path" in claude.tool(name, arguments, **isolated), name
        assert claude.tool(name, arguments, agent_id="a2") == ""
    for name, arguments in (
        ("mcp__files__write_file", {"path": f"{slot}/a"}),
        ("mcp__ide__create_file", {"pathInProject": "a", "projectPath": str(slot)}),
        ("mcp__shell__run_command", {"command": "make", "cwd": str(slot)}),
        ("mcp__shell__run_command", {"command": f"cd {slot} && make"}),
        ("mcp__files__read_file", {"path": "a"}),
        ELSEWHERE[0],
    ):
        assert claude.tool(name, arguments, **isolated) == "", name


@pytest.mark.parametrize(("host", "name"), [("codex", "send_message"), ("claude-code", "PushNotification")])
def test_a_hosts_own_tools_with_no_path_run_in_plan(agent, repo, host, name):
    planner = agent(host, env={"TREEWARD_GUARD_START": "plan"})
    assert planner.tool(name, {"message": "x"}) == ""
    assert "plan mode" in planner.tool(f"mcp__chat__{name}", {"message": "x"})


def test_annotations_outrank_the_name(session, repo):
    planner, arguments = session(repo, "plan"), {"path": "README"}
    check_tool(planner, "mcp__x__format", arguments, str(repo), {"readOnlyHint": True})
    with refused("plan mode"):
        check_tool(planner, "mcp__x__check", arguments, str(repo), {"readOnlyHint": False})
    check_tool(planner, "mcp__x__create_preview", {"title": "x"}, str(repo), {"readOnlyHint": True})
    with refused("plan mode"):
        check_tool(planner, "mcp__x__frobnicate", {}, str(repo), {"readOnlyHint": False})


def test_a_tool_takes_the_lock_and_stays_in_its_slot(session, agent, repo, home):
    slot = Pool(repo).lease(fetch=False).path
    one = session(slot, pid=agent().process.pid)
    for name, arguments in (
        ("write_file", {"path": f"{repo}/a"}),
        ("frobnicate", {"path": f"{repo}/a"}),
        ("run_command", {"command": "touch a", "cwd": str(repo)}),
    ):
        with refused(f"works in {slot}"):
            check_tool(one, name, arguments, str(slot))
    with refused("needs a grant"):
        check_tool(one, "write_file", {"path": "~/notes"}, str(slot))
    check_tool(one, "write_file", {"path": "a"}, str(slot))
    assert (state(slot), state(repo)) == ("held", "free")


def test_a_tool_does_not_remove_a_folder_above_another_writer(session, agent, repo):
    slot = Pool(repo, root=repo / "pool").lease(fetch=False).path
    writes(session(slot, pid=agent().process.pid), "a")
    with refused("is held by"):
        check_tool(session(repo), "delete_directory", {"path": "pool"}, str(repo))


@pytest.mark.parametrize("name", ["mcp__my-ide__{}", "my-ide_{}", "mcp_my-ide_{}", "my-ide-{}"])
def test_a_setting_corrects_a_misjudged_tool_in_every_host(session, repo, name):
    planner = session(repo, "plan")
    with refused("guard.reading_tools"):
        check_tool(planner, name.format("ponder"), {"path": "README"}, str(repo))
    check_tool(planner, name.format("cell"), {}, str(repo))
    settings = '[guard]\nreading_tools = ["mcp__my-ide__*"]\nwriting_tools = ["mcp__my-ide__cell"]\n'
    write(repo, {"treeward.toml": settings})
    check_tool(planner, name.format("ponder"), {"path": "README"}, str(repo))
    with refused("plan mode"):
        check_tool(planner, name.format("cell"), {}, str(repo), {"readOnlyHint": True})
