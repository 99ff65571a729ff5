"""Telling how a run ended and what it leaked: on stderr, and as JSON."""

import os

from treeward import files, text
from treeward.cli import output
from treeward.reaper.job import KILLED, TIMED_OUT, Job, Result
from treeward.reaper.leaks import ENDED, SPARED, SURVIVED

VERSION = 1


def tell(job: Job, result: Result) -> None:
    if result.error:
        output.say(f"treeward: {text.failure(result.error)}")
    if result.ending == TIMED_OUT:
        output.say(f"treeward: timed out after {job.timeout:g} s")
    if result.ending == KILLED:
        output.say("treeward: one of the reaper's two processes was killed, so the other ended the run")
    for fate, verb in ((ENDED, "ended"), (SPARED, "spared"), (SURVIVED, "could not end")):
        kind = "leaked " if fate == ENDED else ""
        if lines := [f"  {leak}" for leak in result.leaks if leak.fate == fate]:
            counted = text.count(len(lines), f"{kind}process", f"{kind}processes")
            output.say("\n".join([f"treeward: {verb} {counted}:", *lines]))


def write(path: str, job: Job, result: Result) -> None:
    import json

    def described(*fates: str) -> list[dict[str, object]]:
        return [
            {"pid": leak.pid, "name": leak.name, "command": leak.command, "age": round(leak.age, 2)}
            for leak in result.leaks
            if leak.fate in fates
        ]

    report = {
        "version": VERSION,
        "command": job.command,
        "ending": result.ending,
        "status": result.status,
        "leaks": described(ENDED, SURVIVED),
        "survivors": described(SURVIVED),
        "spared": described(SPARED),
    }
    content = json.dumps(report, indent=2).encode() + b"\n"
    try:
        if is_stream(path):
            descriptor = _own_descriptor(path)
            with open(path if descriptor is None else os.dup(descriptor), "wb") as stream:
                stream.write(content)
        else:
            files.replace_file(files.real_path(path), content)
    except OSError as error:
        output.say(f"treeward: cannot write the report {path}: {error.strerror}")
        result.status = result.status or 1


def _own_descriptor(path: str) -> int | None:
    """The descriptor that `path` names. Reopening /dev/stdout would overwrite earlier output to a file."""
    folder, name = os.path.split(path)
    if folder in ("/dev/fd", "/proc/self/fd") and name.isdecimal():
        return int(name)
    return {"/dev/stdout": 1, "/dev/stderr": 2}.get(path)


def is_stream(path: str) -> bool:
    return _own_descriptor(path) is not None or (os.path.exists(path) and not os.path.isfile(path))
