"""The trials. Each returns what it has shown, or raises."""

import json
import os
import shlex
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from treeward import files, writers
from treeward.doctor import NOTE, WARNING
from treeward.doctor.self_test.scratch import TREEWARD, Scratch, expect
from treeward.errors import TreewardError
from treeward.process import confinement, table


class Absent(TreewardError):
    """This machine lacks the feature, and treeward works without it."""

    def __init__(self, status: str, detail: str) -> None:
        super().__init__(detail)
        self.status = status


def lease(scratch: Scratch) -> str:
    take = [*TREEWARD, "get", "--lease", "--lease-holder-pid"]
    code = f"import subprocess; subprocess.run({take!r} + [str(os.getpid())], check=True)"
    holder = scratch.start("holder", code)
    (held,) = (each["path"] for each in json.loads(scratch.treeward("status", "--json")))
    expect(scratch.treeward("get", "--lease") != held, "a live holder's slot was leased again")
    holder.kill()
    holder.wait()
    expect(scratch.treeward("get", "--lease") == held, "a dead holder's slot was not freed")
    return "a slot is kept while its holder lives, and freed at its death"


def rescue(scratch: Scratch) -> str:
    slot, work = Path(scratch.treeward("get", "--lease")), {"README": b"edited\n", "naïve": b"new\n"}
    for name, content in work.items():
        (slot / name).write_bytes(content)
    scratch.treeward("return", "--force", slot)
    expect(not scratch.run("git", "status", "--porcelain", cwd=slot), "the returned slot is not clean")
    saved = json.loads(scratch.treeward("rescue", "list", "--json"))
    expect(saved, "the work was not saved")
    restored = scratch.treeward("rescue", "restore", saved[0]["id"])
    expect(
        {name: files.read_bytes(f"{restored}/{name}") for name in work} == work, "the work did not come back"
    )
    return "work is saved before a reset, and restored"


def task(scratch: Scratch) -> str:
    scratch.treeward("run", "trial", "--", "sh", "-c", "echo two >README && git commit -qam Change")
    scratch.treeward("land", "trial")
    landed = scratch.run("git", "show", "main:README"), (scratch.repo / "README").read_text()
    expect(landed == ("two", "two\n"), "the task's change did not reach main and its checkout")
    return "a task is started and landed"


def sync(scratch: Scratch) -> str:
    work = "echo own >own && git add own && git commit -qm Own && echo unsaved >>own && pwd"
    slot = Path(scratch.treeward("run", "trial", "--", "sh", "-c", work))
    scratch.run("sh", "-c", "echo two >README && git commit -qam Later")
    scratch.treeward("sync", "trial")
    expect(scratch.run("git", "log", "--format=%s", cwd=slot) == "Own\nLater\nBegin", "it was not rebased")
    expect((slot / "own").read_text() == "own\nunsaved\n", "its uncommitted work did not come along")
    return "a task is rebased, with its uncommitted work"


def background(scratch: Scratch) -> str:
    if not shutil.which("tmux"):
        raise Absent(NOTE, "tmux is not installed, so no task can run in the background")
    try:
        scratch.treeward("run", "brief", "-d", "--", "echo", "finished")
        scratch.treeward("wait", "brief")
        expect("finished" in scratch.treeward("show", "brief", "--screen"), "its screen was not kept")
        scratch.treeward("run", "long", "-d", "--", *scratch.sleeper("long"))
        scratch.await_ready("long")
        expect(scratch.lives("long"), "it did not outlast the command that started it")
    finally:
        scratch.treeward("stop", "--all")
    expect(not scratch.lives("long"), "it outlived stop")
    return "a task runs on tmux, is waited for, shows its screen, and is stopped"


def leaks(scratch: Scratch) -> str:
    bystander = scratch.start("bystander")
    kinds = {"child": "", "daemon": "os.fork() and os._exit(0); os.setsid(); os.chdir('/')"}
    script = "".join(
        f"{shlex.join(scratch.sleeper(name, code))} & until [ -e ../{name}.ready ]; do sleep 0.05; done\n"
        for name, code in kinds.items()
    )
    scratch.treeward("reap", "--", "sh", "-c", script)
    expect(scratch.lives("bystander"), "reap ended a process that its command had not started")
    expect(not scratch.lives("child"), "a background process outlived reap")
    if scratch.lives("daemon"):
        expect(table.variable(bystander.pid, "HOME") is None, "a daemon outlived reap")
        raise Absent(WARNING, "a daemon outlives reap, since programs here hide their environments")
    return "a background process and a daemon are ended, and a bystander is spared"


def in_use(scratch: Scratch) -> str:
    slot = Path(scratch.treeward("get", "--lease"))
    loose = files.has_other_spellings(str(slot))
    scratch.start("resident", cwd=slot.with_name(slot.name.upper()) if loose else slot)
    scratch.start("bystander", cwd=slot.parent)
    scratch.treeward("return", "--force", slot)
    expect(scratch.lives("bystander"), "return ended a process outside the slot")
    expect(not scratch.lives("resident"), "return missed a process in the slot")
    return f"return ends a process in the slot{', under another spelling' if loose else ''}, and no other"


def terminal(scratch: Scratch) -> str:
    table.read(os.getpid())  # the terminal below must be newer than our first look
    editor = scratch.start(
        "editor", "tty = os.openpty(); import termios; fcntl.ioctl(tty[1], termios.TIOCSCTTY, 0)"
    )
    script = scratch.start("script")
    seen = [(found := table.read(each.pid)) and bool(found.terminal) for each in (editor, script)]
    expect(seen == [True, False], "a process on a terminal cannot be told from one without")
    return "a person's process is known by its terminal"


def write_lock(scratch: Scratch) -> str:
    repo = str(scratch.repo)
    try:
        writers.probe(repo)
    except writers.Unsupported as error:
        raise Absent(WARNING, f"{error}: the pool works, but the guard lets no agent write") from None
    code = "from treeward.writers import WriterLock; lock = WriterLock(os.getcwd(), 'trial', os.getpid())"
    writer = scratch.start("writer", code)
    seen = writers.observe(repo)
    expect((seen.state, seen.pid) == (writers.HELD, writer.pid), "the writer cannot be seen")
    rival = f"import os, treeward.writers\ntry: {code}\nexcept treeward.writers.Contended: print('refused')"
    expect(scratch.run(sys.executable, "-c", rival) == "refused", "a second writer got the lock")
    writer.kill()
    writer.wait()
    expect(writers.observe(repo).state == writers.FREE, "the lock outlived its holder")
    return "it is held, seen, refused to a second writer, and freed by a KILL"


def readonly(scratch: Scratch) -> str:
    if obstacle := confinement.obstacle():
        raise Absent(WARNING, obstacle)
    writes = 'echo >new; echo >>README; ln README "$TMPDIR/link" && echo >>"$TMPDIR/link"; rm -f README'
    reads = 'cat README >"$TMPDIR/copy" && cat "$TMPDIR/copy" && git log --format=%s 2>/dev/null'
    shown = scratch.treeward("readonly", "--", "sh", "-c", f"{reads}; {writes}; true")
    expect(not scratch.run("git", "status", "--porcelain"), "a confined command changed the checkout")
    expect(shown == "one\nBegin", "a confined command cannot read, run git or use its temp directory")
    return "reads work, and writes are denied"


def cloning(scratch: Scratch) -> str:
    source, copy, content = scratch.top / "source", scratch.top / "copy", os.urandom(1 << 16)
    source.write_bytes(content)
    if not files.clone(str(source), str(copy)):
        raise Absent(NOTE, "this filesystem cannot clone a file, so seeds and shared outputs are copied")
    expect(copy.read_bytes() == content, "a clone differs from its source")
    copy.write_bytes(b"changed")
    expect(source.read_bytes() == content, "changing a clone changed its source")
    return "a clone equals its source, and changes apart from it"


TRIALS: dict[str, Callable[[Scratch], str]] = {
    "lease": lease,
    "rescue": rescue,
    "task": task,
    "sync": sync,
    "background": background,
    "leaks": leaks,
    "in use": in_use,
    "terminal": terminal,
    "write lock": write_lock,
    "readonly": readonly,
    "cloning": cloning,
}
