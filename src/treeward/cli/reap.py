"""Run a command, then end every process that it left, however it ends."""

from __future__ import annotations

import os

from treeward.errors import TreewardError
from treeward.process import table, terminate
from treeward.process.front import Front
from treeward.process.job import KILLED, TIMED_OUT, Job, Result
from treeward.process.leaks import ENDED, SPARED, SURVIVED

TYPE_CHECKING = False
if TYPE_CHECKING:
    import argparse
    from collections.abc import Iterable, Mapping

REPORT_VERSION = 1


def shortcut(argv: list[str]) -> int | None:
    return supervise(argv[1:], None) if len(argv) > 1 and argv[0] == "--" else None


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = '%(prog)s [options] -- CMD...\n       eval "$(%(prog)s --shell)"'
    add_flags(parser)
    parser.add_argument(
        "--shell",
        action="store_true",
        help="print shell code that defines treeward_reap PID, for test suites",
    )
    parser.add_argument("command", nargs="...", metavar="CMD", help="the command and its arguments")


def add_flags(parser: argparse.ArgumentParser) -> None:
    flag = parser.add_argument
    flag("--timeout", type=_timeout, metavar="S", help="end the run after S seconds, with status 124")
    flag(
        "--grace",
        type=_seconds,
        default=terminate.GRACE,
        metavar="S",
        help="seconds between TERM and KILL (default: %(default)g)",
    )
    flag("--fail-on-leak", action="store_true", help="exit 1 if a passing command left a process running")
    flag(
        "--spare",
        type=_name,
        action="append",
        default=[],
        metavar="NAME",
        help="leave programs of this name running, with their descendants (repeatable)",
    )
    flag("--report", type=_report_path, metavar="FILE", help="write the ending and the leaks to FILE as JSON")


def run(arguments: argparse.Namespace) -> int:
    command = arguments.command[1:] if arguments.command[:1] == ["--"] else arguments.command
    if arguments.shell:
        return _print_shell_code(arguments, command)
    if not command:
        raise TreewardError("reap needs a command: treeward reap -- CMD...")
    return supervise(command, arguments)


def supervise(
    command: list[str],
    flags: argparse.Namespace | None,
    *,
    directory: str | None = None,
    environment: Mapping[str, str] | None = None,
    spare: Iterable[str] = (),
) -> int:
    """Run the command with this process as its front, tell of its leaks, and return the exit status."""
    job = Job(command, _own_environment() if environment is None else environment, directory)
    job.spare = [*spare, *(flags.spare if flags else ())]
    if flags:
        job.timeout, job.grace = flags.timeout, flags.grace

    def report(result: Result) -> None:
        if flags and flags.fail_on_leak and any(leak.fate != SPARED for leak in result.leaks):
            result.status = result.status or 1
        if result.error or result.leaks or result.ending in (TIMED_OUT, KILLED):
            _tell(job, result)
        if flags and flags.report:
            _write_report(flags.report, job, result)

    return Front(job, report).run().status


def _own_environment() -> dict[str, str]:
    """As we were given it: under the C locale, Python sets LC_CTYPE for itself."""
    environment = dict(os.environ)
    if environment.pop("LC_CTYPE", None) is not None:
        given = table.variable(os.getpid(), "LC_CTYPE")
        environment.update({} if given is None else {"LC_CTYPE": given})
    return environment


def _tell(job: Job, result: Result) -> None:
    from treeward import text
    from treeward.cli import output

    if result.error:
        output.say(f"treeward: {output.describe(result.error)}")
    if result.ending == TIMED_OUT:
        output.say(f"treeward: timed out after {job.timeout:g} s")
    if result.ending == KILLED:
        output.say("treeward: one of the reaper's two processes was killed, so the other ended the run")
    for fate, verb, kind in (
        (ENDED, "ended", "leaked "),
        (SPARED, "spared", ""),
        (SURVIVED, "could not end", ""),
    ):
        if lines := [f"  {leak}" for leak in result.leaks if leak.fate == fate]:
            counted = text.count(len(lines), f"{kind}process", f"{kind}processes")
            output.say("\n".join([f"treeward: {verb} {counted}:", *lines]))


def _write_report(path: str, job: Job, result: Result) -> None:
    import json

    from treeward import files
    from treeward.cli import output

    def described(*fates: str) -> list[dict[str, object]]:
        return [
            {"pid": leak.pid, "name": leak.name, "command": leak.command, "age": round(leak.age, 2)}
            for leak in result.leaks
            if leak.fate in fates
        ]

    report = {
        "version": REPORT_VERSION,
        "command": job.command,
        "ending": result.ending,
        "status": result.status,
        "leaks": described(ENDED, SURVIVED),
        "survivors": described(SURVIVED),
        "spared": described(SPARED),
    }
    content = json.dumps(report, indent=2).encode() + b"\n"
    try:
        if _is_stream(path):
            descriptor = _own_descriptor(path)
            with open(path if descriptor is None else os.dup(descriptor), "wb") as stream:
                stream.write(content)
        else:
            files.replace_file(os.path.realpath(path), content)
    except OSError as error:
        output.say(f"treeward: cannot write the report {path}: {error.strerror}")
        result.status = result.status or 1


def _own_descriptor(path: str) -> int | None:
    """Opened afresh, /dev/stdout would overwrite other output in the file behind it."""
    folder, name = os.path.split(path)
    if folder in ("/dev/fd", "/proc/self/fd") and name.isdecimal():
        return int(name)
    return {"/dev/stdout": 1, "/dev/stderr": 2}.get(path)


def _is_stream(path: str) -> bool:
    return _own_descriptor(path) is not None or (os.path.exists(path) and not os.path.isfile(path))


def _print_shell_code(arguments: argparse.Namespace, command: list[str]) -> int:
    from treeward.cli import reap_shell

    given = (arguments.timeout, arguments.fail_on_leak, arguments.spare, arguments.report)
    if command or any(given) or arguments.grace != terminate.GRACE:
        raise TreewardError('--shell takes no command and no other flag: eval "$(treeward reap --shell)"')
    return reap_shell.print_code()


def _refusal(message: str) -> Exception:
    import argparse

    return argparse.ArgumentTypeError(message)


def _seconds(value: str) -> float:
    try:
        seconds = float(value)
    except ValueError:
        seconds = -1
    if not 0 <= seconds < float("inf"):
        raise _refusal(f"expected a number of seconds, such as 30 or 0.5, not {value!r}")
    return seconds


def _timeout(value: str) -> float:
    if seconds := _seconds(value):
        return seconds
    raise _refusal("must be more than 0; leave it out for no limit")


def _name(value: str) -> str:
    if not value or "/" in value:
        raise _refusal(f"expected a program's name with no directory, not {value!r}")
    return value


def _report_path(value: str) -> str:
    path = os.path.abspath(value)
    if os.path.isdir(path) or value.endswith("/"):
        raise _refusal(f"expected a file, but {value!r} names a directory")
    folder = os.path.dirname(os.path.realpath(path))
    if not _is_stream(path) and not os.path.isdir(folder):
        raise _refusal(f"there is no directory {folder}")
    if not os.access(path if _is_stream(path) else folder, os.W_OK):
        raise _refusal(f"cannot write {value}")
    return path
