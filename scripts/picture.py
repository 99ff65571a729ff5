"""Draws docs/status.svg: what `treeward status` really prints for a scratch pool, at 80 columns."""

import fcntl
import os
import struct
import subprocess
import sys
import tempfile
import termios
from contextlib import suppress
from pathlib import Path

from rich.console import CONSOLE_SVG_FORMAT, Console
from rich.text import Text

PICTURE = Path(__file__).resolve().parents[1] / "docs" / "status.svg"
SCENE = """
git config --global user.name demo; git config --global user.email demo@example.invalid
git init -q -b main "$HOME/shop"; cd "$HOME/shop"
echo 1 > cart.py; echo 1 > login.py; git add .; git commit -qm start
treeward warm 4
one=$(treeward get --lease --lease-holder claude --branch fix-login)
git -C "$one" commit -q --allow-empty -m one; git -C "$one" commit -q --allow-empty -m two
echo 2 > "$one/login.py"
treeward get --lease --lease-holder codex --branch add-search
sh -c 'echo 2 > "$(treeward get --lease --lease-holder pi -b cart-tax --lease-holder-pid $$)/cart.py"; true'
"""


def on_a_terminal(directory: str, environment: dict[str, str]) -> str:
    ours, theirs = os.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 40, 80, 0, 0))
    subprocess.run(
        ["treeward", "status"], cwd=directory, env=environment, stdin=theirs, stdout=theirs, check=True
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
        shown = on_a_terminal(f"{home}/shop", environment)
    console = Console(record=True, width=80)
    console.print(Text.from_ansi(f"$ treeward status\n{shown}".rstrip()))
    # Without its web fonts, the picture loads nothing from elsewhere.
    start, end = CONSOLE_SVG_FORMAT.index("@font-face"), CONSOLE_SVG_FORMAT.index(".{unique_id}-matrix")
    layout = CONSOLE_SVG_FORMAT[:start] + CONSOLE_SVG_FORMAT[end:]
    console.save_svg(str(PICTURE), title="", code_format=layout, unique_id="status")


main()
