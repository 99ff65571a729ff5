"""`reaped`: a command whose whole tree is gone when the block ends.

The supervisor runs in a fresh interpreter, so the caller keeps its own signals, children and orphans.
"""

import marshal
import math
import os
import signal
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import IO, Any

from treeward.errors import TreewardError
from treeward.process import table, terminate
from treeward.process.entry import Process
from treeward.reaper import channel, helper, leaks, supervisor
from treeward.reaper.job import Job
from treeward.reaper.leaks import Leak

_ONLY_A_LIST = "reaped takes a list of arguments, such as ['sh', '-c', script]"


class Reaped(subprocess.Popen[Any]):
    """A Popen for the run. `pid` is the supervisor's, and `terminate` ends the whole run."""

    command_pid: int
    leaks: Sequence[Leak] = ()  # known once the block has ended


@contextmanager
def reaped(
    command: Sequence[str | os.PathLike[str]],
    *,
    timeout: float | None = None,
    grace: float = terminate.GRACE,
    spare: Iterable[str] = (),
    env: Mapping[str, str] | None = None,
    **options: Any,
) -> Iterator[Reaped]:
    """Start the command, with Popen's options. Leaving the block ends it and all that it started.

    They also end if this process dies. Raises OSError if the command cannot start, and TreewardError on
    leaving if something could not be killed.
    """
    with running_job(job_for(command, timeout=timeout, grace=grace, spare=spare, env=env), **options) as run:
        yield run


def job_for(
    command: Sequence[str | os.PathLike[str]],
    *,
    timeout: float | None = None,
    grace: float = terminate.GRACE,
    spare: Iterable[str] = (),
    env: Mapping[str, str] | None = None,
) -> Job:
    if isinstance(command, (str, bytes)) or not command:
        raise ValueError(_ONLY_A_LIST)
    if not 0 <= grace < math.inf or not (timeout is None or timeout > 0):
        raise ValueError("grace must be 0 or more seconds, and timeout more than 0")
    words = [os.fsdecode(word) for word in command]
    given = os.environ if env is None else env
    environment = {os.fsdecode(name): os.fsdecode(value) for name, value in given.items()}
    if "\0" in "".join([*words, *environment, *environment.values()]) or "=" in "".join(environment):
        raise ValueError("an argument or variable holds a null byte, or a variable's name holds =")
    return Job(words, environment, None, timeout, grace, [spare] if isinstance(spare, str) else list(spare))


@contextmanager
def running_job(job: Job, **options: Any) -> Iterator[Reaped]:
    if options.get("shell") or options.get("executable"):
        raise ValueError(_ONLY_A_LIST)
    words = list(job.command)
    with ExitStack() as stack:
        # A file carries the job and result, because a full pipe would block the supervisor as we wait for it.
        exchange = stack.enter_context(tempfile.TemporaryFile())
        marshal.dump(vars(job), exchange)
        exchange.seek(0)
        news, writer = os.pipe()
        stack.callback(os.close, news)
        try:
            argv = helper.command(supervisor.__name__, os.getpid(), exchange.fileno(), writer)
            options["pass_fds"] = (*options.get("pass_fds", ()), exchange.fileno(), writer)
            run = stack.enter_context(Reaped(argv, **options))
        finally:
            os.close(writer)
        run.args = words
        message: tuple[Any, ...] = ()
        started: Process | None = None
        try:
            message = channel.receive(news)
            match message:
                case (supervisor.STARTED, pid, start, None):
                    run.command_pid, started = pid, Process.named(pid, start)
                case (supervisor.STARTED, _, _, error):
                    raise OSError(*error)
                case _:
                    raise TreewardError(f"the reaper ended before it could start {words[0]}")
            yield run
        finally:
            run.terminate()
            run.send_signal(signal.SIGCONT)
            while message != (supervisor.DONE,) and (message := channel.receive(news)):
                pass
            run.leaks = _read_leaks(exchange) if message else _sweep(job, started)
            if survivors := [str(leak) for leak in run.leaks if leak.fate == leaks.SURVIVED]:
                raise TreewardError(f"could not end {'; '.join(survivors)}")


def _read_leaks(exchange: IO[bytes]) -> list[Leak]:
    exchange.seek(0)
    return [Leak(*fields) for fields in marshal.load(exchange)]


def _sweep(job: Job, command: Process | None) -> list[Leak]:
    """The supervisor and the guardian were both killed, so find the run's processes by their tag."""
    table.place()
    return job.clear(command, adopting=False)
