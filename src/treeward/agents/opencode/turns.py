"""Moving one of OpenCode's conversations to the slot that its task has now."""

import os
import subprocess
import tempfile

from treeward import text
from treeward.errors import TreewardError

_PATIENCE = 120


def bring(session: str, directory: str) -> None:
    """OpenCode would work in the old directory, even in a fork. An import gives it the current one."""
    # A file, since OpenCode may exit before it has filled a pipe.
    with tempfile.NamedTemporaryFile(prefix="treeward-", suffix=".json") as saved:
        for words, output in (
            (["export", session], saved.fileno()),
            (["import", saved.name], subprocess.PIPE),
        ):
            command = ["opencode", *words]
            try:
                subprocess.run(
                    command,
                    cwd=directory,
                    env={**os.environ, "PWD": directory},
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=subprocess.DEVNULL,
                    timeout=_PATIENCE,
                    check=True,
                )
            except (OSError, subprocess.SubprocessError):
                raise TreewardError(
                    f"`{text.command(*command)}` failed, so the conversation cannot follow its task to this "
                    "slot. To start a new one: treeward run NAME -- opencode"
                ) from None
