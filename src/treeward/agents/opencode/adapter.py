"""OpenCode's tools, and the answers that plugin.js expects. The plugin has translated the events."""

import os

from treeward.agents.hooks import translated
from treeward.agents.hooks.translated import Answer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Event(translated.Event):
    host = "opencode"
    editors = dict.fromkeys(("write", "edit", "multiedit"), ("filePath",))
    patchers = dict.fromkeys(("apply_patch", "patch"), ("patchText",))
    shells = dict.fromkeys(("bash", "shell"), "workdir")
    # OpenCode has events of its own for questions.
    harmless = (
        *("read", "glob", "grep", "list", "lsp", "webfetch", "websearch", "codesearch", "invalid"),
        *("task", "skill", "todowrite", "todoread", "question", "plan_enter", "plan_exit"),
    )

    def __init__(self, fields: "dict[str, Any]") -> None:
        super().__init__(fields)
        self.host_plan = fields["agent"] == "plan" if fields.get("agent") else None
        self.shared = fields.get("shared") is True

    def own_files(self) -> list[str]:
        data = os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")
        places = [(data, "opencode/plans"), (self.optional("worktree") or self.cwd, ".opencode/plans")]
        return [f"{translated.below(*place)}/*.md" for place in places]

    @staticmethod
    def denial(reason: str) -> Answer:
        return {"decision": "deny", "message": f"treeward: {reason}"}

    def shown(self, message: str) -> Answer:
        return {"message": message}

    def told(self, note: str, warning: str) -> Answer:
        return {"note": note, "message": warning}
