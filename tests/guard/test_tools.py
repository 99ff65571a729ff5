"""MCP tools, and others that no adapter knows."""

import pytest

from tests.guard.host import state
from tests.guard.test_session import refused, writes
from tests.support import write
from treeward.guard.tools.check import check_tool
from treeward.guard.tools.judge import judge
from treeward.pool.api import Pool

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
    ("mcp__hub__create_or_update_file", {"owner": "o", "repo": "r", "path": "README", "content": "x"}),
    ("mcp__gitlab__create_commit", {"project_id": "1", "file_path": "README", "content": "x"}),
    ("mcp__tickets__create_issue", {"title": "R/README", "body": "see R/README", "project": "APP"}),
    ("mcp__tickets__update_item", {"id": "1", "source": "example.com", "target": "main"}),
    ("mcp__store__write_file", {"path": "/Documents/a.txt", "content": "x"}),
    ("mcp__ssh__write_file", {"host": "h", "path": "/etc/motd", "content": "x"}),
    ("mcp__cluster__exec", {"pod": "p", "command": "rm -r src"}),
    ("mcp__api__create", {"path": "/v1/users", "method": "POST", "body": "{}"}),
    ("mcp__browser__navigate", {"url": "file://R/README"}),
    ("mcp__browser__browser_file_upload", {"paths": ["R/README"]}),
    ("mcp__browser__click", {"element": "Save", "target": "button.save"}),
    ("mcp__chat__send_message", {"to": "a@example.com", "file": "R/README", "text": "x"}),
    ("mcp__db__execute", {"command": "SELECT 1"}),
    ("mcp__shell__run_command", {"command": "git status", "cwd": "R"}),
    ("mcp__odd__frobnicate", {"count": 3}),
    ("mcp__odd__write", None),
    ("Artifact", {"file_path": "R/page.html"}),
    ("mcp__cms__patch_document", {"id": "1", "path": "title", "value": "x"}),
    ("mcp__graph__create_relations", {"relations": [{"from": "a.py", "to": "b.py"}]}),
    ("mcp__docs__convert_to_markdown", {"uri": "file://R/a.pdf"}),
    ("", {"": [[[[[[["x"]]]]]]], "path": None}),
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


def test_readers_and_tools_that_name_no_local_path_run_in_plan(session, repo):
    planner = session(repo, "plan")
    for name, arguments in HARMLESS:
        check_tool(planner, name, placed(arguments, repo), str(repo))
    assert planner.state == "plan"


def test_annotations_outrank_the_name(session, repo):
    planner, arguments = session(repo, "plan"), {"path": "README"}
    check_tool(planner, "mcp__x__format", arguments, str(repo), {"readOnlyHint": True})
    with refused("plan mode"):
        check_tool(planner, "mcp__x__check", arguments, str(repo), {"readOnlyHint": False})
    check_tool(planner, "mcp__x__create_ticket", {"title": "x"}, str(repo), {"readOnlyHint": False})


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
