"""What passes between the user's terminal and a background task's."""

import os
import sys

from tests.background.support import is_gone, run_of, server_of, shown, tmux
from tests.support import treeward, wait_until
from tests.support.terminal import Terminal

# It asks for modified keys and the mouse, and logs its input. On `c` it writes in colour, and copies.
PROGRAM = r"""
import os, tty
tty.setraw(0)
os.write(1, b"\x1b[>4;2m\x1b[?1000h\x1b[?1006hready")
while (keys := os.read(0, 99)) != b"q":
    with open(os.path.expanduser("~/keys"), "ab") as log:
        log.write(keys)
    if keys == b"c":
        os.write(1, b"\x1b[38;2;1;2;3m%dx%d\x1b]52;c;Y29waWVk\x07" % tuple(os.get_terminal_size()))
"""


def test_attaching_passes_keys_mouse_colours_clipboard_and_size_even_inside_another_tmux(spawn, home):
    treeward("run", "x#(y);", "-d", "--", sys.executable, "-c", PROGRAM)
    assert "--screen" in treeward("attach", "x#(y);", status=1).stderr
    inside = os.environ | {"TERM": "xterm-256color", "COLORTERM": "truecolor", "TMUX": f"{home}/users,1,0"}
    terminal = Terminal(spawn, "treeward", "attach", "x#(y);", columns=91, env=inside)
    terminal.expect("Ctrl-Z leaves")
    assert " x#(y); " in terminal.seen
    terminal.send("c")
    terminal.expect("38;2;1;2;3m")
    terminal.expect("91x39")
    if "Y29waWVk" not in terminal.seen and tmux("", "-V") >= "tmux 3.3":
        terminal.expect("Y29waWVk")
    terminal.send("\x02d\x1b[13;2u\x1b[<0;5;6M")  # tmux's usual prefix, Shift+Enter and a click
    keys = wait_until(lambda: b"M" in (keys := (home / "keys").read_bytes()) and keys)
    assert keys.replace(b"\x1b[98;5u", b"\x02") == b"c\x02d\x1b[13;2u\x1b[<0;5;6M"
    terminal.send("\x1a")
    assert terminal.finish() == 0 and "keeps running" in terminal.seen

    terminal = Terminal(spawn, "treeward", "resume", "x#(y);", env=inside)
    terminal.expect("91x39")
    terminal.send("q")
    assert terminal.finish() == 0 and shown("x#(y);")["outcome"] == "done"


def test_the_server_ends_with_a_killed_runner_though_it_has_other_windows():
    treeward("run", "x", "-d", "--", "sh", "-c", "tmux new-window -d sleep 170; exec sleep 170")
    last = run_of("x")
    wait_until(lambda: len(tmux(last.socket, "list-windows").splitlines()) == 2)
    server = server_of(last.socket)
    os.kill(last.holder.pid, 9)
    assert is_gone(server)
