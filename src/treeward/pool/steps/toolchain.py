"""What a step's result depends on outside the checkout: its language's version, and the user's settings."""

import os
import re
import subprocess
from contextlib import suppress

from treeward import files
from treeward.config import Step
from treeward.pool import environment
from treeward.pool.slot import slot_at
from treeward.pool.steps import installers

_NODE = ("node", "--version")
# Programs are asked, since a version manager's shim stays the same file when the version changes.
_QUESTIONS = {
    **dict.fromkeys(("node", "npm", "npx", "pnpm", "yarn", "corepack"), _NODE),
    **dict.fromkeys(
        ("python", "python3", "pip", "pip3", "poetry", "pipenv", "pdm"), ("python3", "--version")
    ),
    **dict.fromkeys(("ruby", "bundle"), ("ruby", "--version")),
    "uv": ("uv", "python", "find", "--system", "--show-version"),
    "bun": ("bun", "--version"),
}
# With one of these, an install leaves packages or their scripts out.
_PARTIAL = re.compile(
    r"(?i)(p?npm_config|yarn)_(omit|include|production|(ignore|enable)_scripts)|bundle_(with|without|only)"
)
_USERS_SETTINGS = ("~/.npmrc", "~/.yarnrc", "~/.yarnrc.yml", "~/.bunfig.toml", "~/.config/pnpm/rc")
_INCIDENTAL = re.compile(r"(?i)token|auth|password|lastUpdateCheck|^\s*(#|;|$)")
_PATIENCE = 20


def of(root: str, step: Step) -> list[str]:
    """Empty for a command that names no language that we know."""
    words = re.split(r"[\s;&|()]+", step.run)
    questions = sorted({_QUESTIONS[word] for word in words if word in _QUESTIONS})
    record = (slot := slot_at(root) if questions else None) and slot.peek()
    if not (slot and record):
        return []
    variables = environment.for_slot(slot, record, tag=False, for_step=True)
    # The step's own virtualenv would answer for the Python that it was made with.
    places = variables.get("PATH", os.defpath).split(os.pathsep)
    variables["PATH"] = os.pathsep.join(place for place in places if not files.within(place, root))
    folder = os.path.join(root, installers.of(step).folder)
    found = sorted(f"{name}={value}" for name, value in variables.items() if _PARTIAL.fullmatch(name))
    if _NODE in questions and variables.get("NODE_ENV") == "production":
        found.append("production")
    if any(question[0] in ("node", "bun") for question in questions):
        settings = b"\n".join(files.read_if_plain(os.path.expanduser(path)) for path in _USERS_SETTINGS)
        found += (line for line in os.fsdecode(settings).splitlines() if not _INCIDENTAL.search(line))
    return [*found, *(_answer(question, folder, variables) for question in questions)]


def _answer(question: tuple[str, ...], folder: str, variables: dict[str, str]) -> str:
    with suppress(OSError, subprocess.TimeoutExpired):  # the step itself will say what is missing
        asked = subprocess.run(
            question,
            cwd=folder,
            env=variables,
            input=b"",
            capture_output=True,
            timeout=_PATIENCE,
            check=False,
        )
        return os.fsdecode(asked.stdout)
    return ""
