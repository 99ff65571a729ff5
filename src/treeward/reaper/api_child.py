"""The program that `reaped` starts."""

import marshal
import os

from treeward.process import table
from treeward.process.entry import Process
from treeward.process.watch import Watch
from treeward.reaper import channel
from treeward.reaper.job import Job, Result
from treeward.reaper.supervisor import Front

STARTED, DONE = range(2)


def main(host_pid: str, exchange_descriptor: str, news_descriptor: str) -> int:
    host = table.read(int(host_pid))
    if host is None or os.getppid() != host.pid:
        return 1
    exchange, news = int(exchange_descriptor), int(news_descriptor)
    os.set_inheritable(exchange, False)
    os.set_inheritable(news, False)
    job = Job([], {})
    vars(job).update(marshal.loads(os.pread(exchange, os.fstat(exchange).st_size, 0)))

    def started(command: Process | None, error: OSError | None) -> None:
        pid, start = (command.pid, command.start) if command else (0, 0)
        channel.send(news, STARTED, pid, start, error and (error.errno, error.strerror, error.filename))

    def report(result: Result) -> None:
        os.pwrite(exchange, marshal.dumps([leak.fields() for leak in result.leaks]), 0)
        channel.send(news, DONE)

    front = Front(job, report)
    front.on_start = started
    front.owner = Watch(host)
    front.restores_modes = False  # the host has had the terminal all along
    return front.run().status
