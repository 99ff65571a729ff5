"""MCP tools, and those that other extensions add, in real Pi."""

import json
import os
import sys

from tests.agents.pi.driver import is_held
from tests.support import ROOT, write
from tests.support.model import tool
from treeward import writers


def test_an_mcp_tool_that_writes_a_path_is_an_edit_of_it(pi, repo, home, other_repo):
    server = {"command": sys.executable, "args": [str(ROOT / "tests/support/mcp_server.py")]}
    write(
        home, {".pi/agent/mcp.json": json.dumps({"mcpServers": {"files": {**server, "exposure": "direct"}}})}
    )

    def writing(path):
        return tool("mcp__files__write_file", path=str(path), content="x" * 9000)

    session = pi("--plan")
    harmless = tool("mcp__files__read_file", path="README"), tool("mcp__files__create_ticket", title="a")
    refused, read, ticket = session.run(writing("new"), *harmless).results
    assert "plan mode" in refused.text and read.text == "one\n" and "plan mode" in ticket.text
    assert not (repo / "new").exists()

    lock = writers.WriterLock(str(busy := other_repo("busy")), "a neighbour", os.getpid())
    session.command("/lazy")
    done, foreign, outside = session.run(writing("new"), writing(busy / "new"), writing(home / "new")).results
    assert (done.text, is_held(repo)) == ("wrote 9000", True)
    assert "a neighbour" in foreign.text and "needs a grant" in outside.text
    assert not (busy / "new").exists() and not (home / "new").exists()
    lock.release()


def test_annotations_outrank_a_tools_name(pi, repo):
    steps = (tool(name, path="README") for name in ("format_report", "look_over"))
    reader, writer = pi("--plan").run(*steps).results
    assert not reader.failed and "plan mode" in writer.text
