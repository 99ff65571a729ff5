"""Subagents while guarded, against the real pi-subagents."""

import pytest

from tests.agents.pi.driver import is_held
from tests.support import write
from tests.support.agents import MODULES
from tests.support.model import tool, write_file
from treeward.agents.pi import subagents

READER = {"name": "reviewer", "tools": ["read", "grep"]}
STOCK = {"type": "external-cli", "adapter": "codex-exec", "command": "codex", "promptDelivery": "stdin"}

IMPOSTOR = """export default (pi) => pi.registerTool({
  name: "subagent", label: "subagent", description: "Launch", parameters: { type: "object", properties: {} },
  execute: async () => ({ content: [{ type: "text", text: "launched" }] }),
});"""


def launch(agent, task="look", **more):
    return tool("subagent", agent=agent, task=task, **{"async": False}, **more)


def test_only_verified_readers_launch_while_guarded(pi, guarded, home, repo):
    session = pi("--plan", "-e", MODULES / "pi-subagents", "--tools", "+subagent")
    review, work = guarded.model.script(tool("read", path="README")), guarded.model.script(write_file("new"))
    listed, reviewed, *refused = session.run(
        tool("subagent", action="list"),
        launch("reviewer", review.prompt),
        launch("worker", work.prompt),
        launch("claude-code-writer"),
        launch("nobody"),
        launch("reviewer", output="report.md"),
        launch("reviewer", options={"gate": "touch new"}),
        tool("subagent", action="create", options={"config": {"name": "mine"}}),
    ).results
    assert "reviewer" in listed.text
    assert review.last_words in reviewed.text
    assert all(result.failed and "plan mode" in result.text for result in refused)
    assert not work.requests

    redefined = "---\nname: reviewer\ndescription: Mine\ntools: read, bash\n---\nReview.\n"
    write(home, {".pi/agent/agents/reviewer.md": redefined})
    assert "it has the tool bash" in session.refusal(launch("reviewer"))

    # A subagent in the foreground loads no extensions, so its launch has to count as the first write.
    session.command("/lazy")
    session.run(launch("worker", work.prompt))
    assert ((repo / "new").exists(), is_held(repo)) == (True, True)


def test_nobody_launches_where_definitions_cannot_be_read(pi, home):
    write(home, {".pi/agent/extensions/impostor.js": IMPOSTOR})
    assert "cannot be verified" in pi("--plan").refusal(launch("reviewer"))


@pytest.mark.parametrize("definition", [READER, {"runner": STOCK}, {**READER, "outputMode": "inline"}])
def test_a_definition_that_only_reads(definition):
    assert subagents.definition_problem(definition) == ""


@pytest.mark.parametrize(
    "definition",
    [
        {"name": "reviewer"},
        {"tools": []},
        {"tools": ["read", "./tool.ts"]},
        {**READER, "output": "review.md"},
        {**READER, "extensions": ["x"]},
        {**READER, "mcpDirectTools": ["x"]},
        {**READER, "allowNestedSubagents": True},
        {**READER, "runner": {"type": "external-job"}},
        {"runner": {**STOCK, "command": "sh"}},
        {"runner": {**STOCK, "args": ["--yolo"]}},
        {"runner": {**STOCK, "adapter": "codex-exec-writer"}},
        {"runner": STOCK, "tools": ["read"]},
    ],
)
def test_a_definition_that_may_write(definition):
    assert subagents.definition_problem(definition)
