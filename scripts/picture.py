"""Draws docs/list.svg: what `treeward list --watch` really shows for scratch tasks. It needs tmux."""

import io
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rich.console import CONSOLE_SVG_FORMAT, Console
from rich.terminal_theme import TerminalTheme
from rich.text import Text

from treeward.pool import activity
from treeward.process import identity

PICTURE = Path(__file__).resolve().parents[1] / "docs" / "list.svg"
# Black, red, green, yellow, blue, magenta, cyan and white
COLOURS = ("4b4e55", "f07178", "98c379", "f0c674", "61afef", "c678dd", "56c6d2", "dcdfe4")
THEME = TerminalTheme((30, 33, 39), (220, 223, 228), [tuple(bytes.fromhex(each)) for each in COLOURS])
SCENE = """
git config --global user.name demo; git config --global user.email demo@example.invalid
git init -q -b main "$HOME/shop"; cd "$HOME/shop"
seq 90 > cart.py; seq 60 > login.py; git add .; git commit -qm start
treeward run fix-login -- sh -c 'seq 7 84 > login.py; git commit -qam one; seq 18 > test_login.py'
treeward run cart-tax -- sh -c 'seq 99 > cart.py; git commit -qam one; seq 4 121 > cart.py; git commit -qam 2'
treeward run tax-docs --base cart-tax -- sh -c 'seq 35 > TAX.md; git add .; git commit -qm one'
treeward run new-icons -- sh -c 'seq 212 > icons.svg; git add .; git commit -qm one'
treeward park new-icons
git commit -q --allow-empty -m later
treeward run add-search -- sh -c 'seq 140 > search.py; { seq 88; echo search; } > cart.py'
"""
# No agent runs. These are reported as their hooks would report them, with this process as the agent.
AGENTS = {
    "fix-login": ("claude-code", "waiting", "Bash: npm run migrate -- --reset"),
    "cart-tax": ("codex", "idle", "Tax is now added per line, and rounded once. All 41 tests pass."),
    "tax-docs": ("claude-code", "working", ""),
    "add-search": ("pi", "working", ""),
}
WIDTH, HEIGHT = 84, 22


def set_scene(home: str) -> dict[str, str]:
    """Returns the environment for commands there."""
    path = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
    environment = {"HOME": home, "PATH": path, "LANG": "C.UTF-8"}
    subprocess.run(["sh", "-ec", SCENE], env=environment, cwd=home, capture_output=True, check=True)
    listed = subprocess.check_output(["treeward", "list", "--json"], cwd=f"{home}/shop", env=environment)
    for task in filter(lambda task: task["name"] in AGENTS, json.loads(listed)):
        host, state, message = AGENTS[task["name"]]
        said = activity.Activity(host, "demo", identity.identify(os.getpid()), state)
        said.message = message
        activity.write(os.path.dirname(task["path"]), "demo", said)
    return environment


def watched(home: str, environment: dict[str, str]) -> str:
    def tmux(*arguments: object) -> str:
        command = ["tmux", "-u", "-S", "socket", "-f", os.devnull, *map(str, arguments)]
        return subprocess.check_output(command, cwd=home, env=environment, text=True)

    tmux("new-session", "-d", "-x", WIDTH, "-y", HEIGHT, "-c", f"{home}/shop", "treeward list --watch")
    try:
        while "new-icons" not in tmux("capture-pane", "-p"):
            time.sleep(0.5)
        return tmux("capture-pane", "-pe")
    finally:
        tmux("kill-server")


def draw(shown: str, width: int, theme: TerminalTheme = THEME) -> str:
    console = Console(record=True, width=width, file=io.StringIO())
    console.print(Text.from_ansi(shown.rstrip("\n")))
    # Without its web fonts, the picture loads nothing from elsewhere.
    start, end = CONSOLE_SVG_FORMAT.index("@font-face"), CONSOLE_SVG_FORMAT.index(".{unique_id}-matrix")
    layout = CONSOLE_SVG_FORMAT[:start] + CONSOLE_SVG_FORMAT[end:]
    return console.export_svg(
        title="treeward list --watch", theme=theme, code_format=layout, unique_id="list"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        PICTURE.write_text(draw(watched(scratch, set_scene(scratch)), WIDTH))
