"""A scripted stand-in for Claude Code's terminal: a prompt box, a permission dialog, and the real hooks.

A prompt's lines are its script. `ask` opens a dialog, which any Enter approves, as in most hosts.
`until FILE` works until that exists, `sh COMMAND` runs one, `fail` ends the turn badly, and `crash` exits.
All that it is given goes into $HOME/heard, a JSON object to a line.
"""

import json
import os
import select
import subprocess
import sys
import time
import tty
import uuid

START, END = b"\x1b[200~", b"\x1b[201~"
words = sys.argv[1:]
session = words[words.index("--resume") + 1] if "--resume" in words else str(uuid.uuid4())


def note(**what):
    with open(os.path.expanduser("~/heard"), "a") as file:
        file.write(json.dumps({"task": os.environ["TREEWARD_TASK"], "time": time.time(), **what}) + "\n")


def hook(name, **fields):
    event = {"hook_event_name": name, "session_id": session, "cwd": os.getcwd(), **fields}
    subprocess.run(["treeward", "hook", "claude-code"], input=json.dumps(event).encode(), capture_output=True)


def draw(*lines):
    os.write(1, ("\x1b[2J\x1b[H" + "\r\n".join("\n".join(lines).split("\n"))).encode())


def read_line(show):
    typed = b""
    while not typed.endswith(b"\r") or typed.count(START) > typed.count(END):
        show(_plain(typed))
        typed = (typed + os.read(0, 1 << 16)).rpartition(b"\x15")[2]  # Ctrl-U
    return _plain(typed).strip()


def _plain(typed):
    return typed.replace(START, b"").replace(END, b"").replace(b"\r", b"\n").decode(errors="replace")


def dialog(question):
    note(approved=read_line(lambda typed: draw(question, "\u276f 1. Yes", "  2. No")))


def turn(prompt):
    note(prompt=prompt)
    draw("Thinking")
    hook("UserPromptSubmit", prompt=prompt)
    for verb, _, rest in (line.partition(" ") for line in prompt.split("\n")):
        if verb == "ask":
            hook("PermissionRequest", tool_name="Bash", tool_input={"command": rest})
            dialog("Run it?")
            hook("PostToolBatch")
        elif verb == "until":
            while not os.path.exists(os.path.expanduser(rest)):
                select.select([], [], [], 0.02)
        elif verb == "sh":
            subprocess.run(["sh", "-c", rest], stdin=subprocess.DEVNULL)
        elif verb == "crash":
            draw("Segmentation fault")
            sys.exit(9)
        elif verb == "fail":
            return hook("StopFailure", error="rate_limit", last_assistant_message="Usage limit reached")
    note(finished=prompt)
    return hook("Stop", last_assistant_message=f"Did: {prompt}")


tty.setraw(0)
os.write(1, b"\x1b[?2004h")
note(started=words)
if "--untrusted" in words:
    dialog("Do you trust this folder?")
if "--continue" in words:
    sys.exit("No conversation found to continue")
hook("SessionStart", source="resume" if "--resume" in words else "startup")
if "--" in words:
    turn(words[-1].strip())
while True:
    line = read_line(lambda typed: draw("Ready", "─" * 20, f"\u276f {typed}", "─" * 20))
    if line:
        turn(line)
