"""One column of the leak matrix. Runs as PID 1 of a private namespace, so every survivor is counted.

python matrix.py reaped|bare ENDING KIND...     prints {"status": ..., "survivors": [kinds]}
"""

import contextlib
import json
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

# Each becomes `sleep` with a length that names its kind. {sleep} stands for that command.
_DAEMON = """setsid sh -c 'cd /; trap "" TERM; exec {sleep} <&- >&- 2>&-'"""
KINDS = {
    "plain": "{sleep} &",
    "double-fork": "({sleep} &)",
    "setsid": "setsid {sleep} &",
    "nohup": "nohup {sleep} &",
    "ignores-term": """sh -c 'trap "" TERM; exec {sleep}' &""",
    "respawns": """export R='trap "sh -c \\"\\$R\\" & exit" TERM; {sleep} & wait'; sh -c "$R" &""",
    "cleared-environment": "env -i {sleep} &",
    "left-directory": "(cd / && exec {sleep}) &",
    "stopped": "{sleep} &",
    "daemon": f"({_DAEMON} &)",
    "ghost": f"(env -i {_DAEMON} &)",
}
SIGNALS = {"term": signal.SIGTERM, "int": signal.SIGINT, "hup": signal.SIGHUP, "kill": signal.SIGKILL}
ENDINGS = ("pass", "fail", "term", "int", "hup", "timeout", "kill", "kill-group")


def sleep_of(kind):
    return f"/bin/sleep {1000 + list(KINDS).index(kind)}"


def living():
    """pid -> (state, command line), read without the code under test."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            state = (folder / "stat").read_text().rpartition(")")[2].split()[0]
            line = (folder / "cmdline").read_text().replace("\0", " ").strip()
        except OSError:
            continue
        if state not in "ZX" and folder.name != "1":
            found[int(folder.name)] = (state, line)
    return found


def group_of(pid):
    with contextlib.suppress(ProcessLookupError):
        return os.getpgid(pid)


def set_up(wrapper, kinds):
    """False if the wrapper ended before every leak was in place."""
    wrapper.stdout.readline()
    while wrapper.poll() is None:
        pids = {line: pid for pid, (_, line) in living().items()}
        if all(sleep_of(kind) in pids for kind in kinds):
            if "stopped" in kinds:
                os.kill(pids[sleep_of("stopped")], signal.SIGSTOP)
                while living().get(pids[sleep_of("stopped")], "T")[0] != "T":
                    time.sleep(0.005)
            return True
        time.sleep(0.005)
    return False


def start(reaped, ending, kinds, timeout):
    leaks = "\n".join(KINDS[kind].format(sleep=sleep_of(kind)) for kind in kinds)
    script = f"exec 3>&1 >/dev/null\n{{\n{leaks}\n}} 3>&-\necho >&3; read status; exit $status"
    flags = f"--timeout {timeout}" if ending == "timeout" else ""
    prefix = shlex.split(f"treeward reap --grace 0.1 {flags} --") if reaped else []
    pipe = subprocess.PIPE
    return subprocess.Popen([*prefix, "sh", "-c", script], stdin=pipe, stdout=pipe, start_new_session=True)


def main(mode, ending, *kinds):
    assert os.getpid() == 1
    timeout = 0.5
    while not set_up(wrapper := start(mode == "reaped", ending, kinds, timeout), kinds):
        assert ending == "timeout" and timeout < 30, "the command ended early"
        timeout *= 2  # a slow machine: the time-out must find the leaks in place
        for pid in living():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
    if ending in ("pass", "fail"):
        os.write(wrapper.stdin.fileno(), b"0\n" if ending == "pass" else b"7\n")
    elif ending == "kill-group":
        os.killpg(wrapper.pid, signal.SIGKILL)
    elif ending != "timeout":
        wrapper.send_signal(SIGNALS[ending])
    elif mode == "bare":
        wrapper.terminate()  # as a test runner's time-out does
    status = wrapper.wait()
    if ending.startswith("kill"):
        wrapper.stdout.read()  # the guardian keeps it open until it has finished
    if mode == "bare" and ending == "kill-group":
        while any(group_of(pid) == wrapper.pid for pid in living()):
            time.sleep(0.005)
    names = {sleep_of(kind): kind for kind in kinds}
    lines = [line for _, line in living().values() if line]  # empty once a process is exiting
    survivors = {next((kind for sleep, kind in names.items() if sleep in line), line) for line in lines}
    print(json.dumps({"status": status, "survivors": sorted(survivors)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
