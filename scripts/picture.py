"""Draws docs/list.svg: what `treeward list` really prints for scratch tasks, at 80 columns."""

import fcntl
import json
import os
import struct
import subprocess
import sys
import tempfile
import termios
from contextlib import suppress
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
treeward run new-icons -- sh -c 'seq 212 > icons.svg; git add .; git commit -qm one'
treeward park new-icons
git commit -q --allow-empty -m later
treeward run add-search -- sh -c 'seq 140 > search.py; { seq 88; echo search; } > cart.py'
treeward run fix-typos -- sh -c 'seq 3 > README; git add .; git commit -qm one'
"""
# No agent runs. These are reported as their hooks would report them, with this process as the agent.
AGENTS = {
    "fix-login": ("claude-code", "waiting"),
    "cart-tax": ("codex", "idle"),
    "add-search": ("pi", "working"),
    "fix-typos": ("claude-code", "stopped"),
}


def report_agents(directory: str, environment: dict[str, str]) -> None:
    listed = subprocess.check_output(["treeward", "list", "--json"], cwd=directory, env=environment)
    for task in json.loads(listed):
        if task["name"] in AGENTS:
            host, state = AGENTS[task["name"]]
            activity.note(os.path.dirname(task["path"]), host, "demo", identity.identify(os.getpid()), state)


def on_a_terminal(directory: str, environment: dict[str, str]) -> str:
    ours, theirs = os.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 40, 80, 0, 0))
    subprocess.run(
        ["treeward", "list"], cwd=directory, env=environment, stdin=theirs, stdout=theirs, check=True
    )
    os.close(theirs)
    shown = b""
    with suppress(OSError):  # how Linux reports the end of a terminal's output
        while data := os.read(ours, 4096):
            shown += data
    return shown.decode().replace("\r\n", "\n")


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        path = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
        environment = {"HOME": home, "PATH": path, "TERM": "xterm-256color", "LANG": "C.UTF-8"}
        subprocess.run(["sh", "-ec", SCENE], env=environment, cwd=home, capture_output=True, check=True)
        report_agents(f"{home}/shop", environment)
        shown = on_a_terminal(f"{home}/shop", environment)
    console = Console(record=True, width=80)
    console.print(Text.from_ansi(f"$ treeward list\n{shown}".rstrip()))
    # Without its web fonts, the picture loads nothing from elsewhere.
    start, end = CONSOLE_SVG_FORMAT.index("@font-face"), CONSOLE_SVG_FORMAT.index(".{unique_id}-matrix")
    layout = CONSOLE_SVG_FORMAT[:start] + CONSOLE_SVG_FORMAT[end:]
    console.save_svg(str(PICTURE), title="", theme=THEME, code_format=layout, unique_id="list")


main()
