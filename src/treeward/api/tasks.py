"""Tasks, for programs."""

import logging
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from treeward import files, launch
from treeward.agents import plans
from treeward.background import sending, starting, stopping, syncing, viewing, waiting
from treeward.errors import TreewardError
from treeward.pool.operations import Holder, Origin, Request, SlotPool
from treeward.reaper.api import job_for, running_job
from treeward.tasks import operations as tasks
from treeward.tasks.land import Landed, Options
from treeward.tasks.listing import TaskStatus
from treeward.tasks.pull_requests import operations as requests
from treeward.tasks.pull_requests import refreshing
from treeward.tasks.pull_requests.publishing import Options as RequestOptions
from treeward.tasks.pull_requests.publishing import Published
from treeward.tasks.start import Start, open_task
from treeward.tasks.syncing.outcome import Synced
from treeward.vcs import layout
from treeward.vcs.branches import Style

_notify = logging.getLogger("treeward").warning
_JOB_OPTIONS = ("timeout", "grace", "spare", "env")


class Tasks:
    """The tasks of the repository that `repo` lies in. Notices go to the logger named treeward."""

    def __init__(
        self, repo: str | os.PathLike[str] = ".", root: str | os.PathLike[str] | None = None
    ) -> None:
        self._repo = files.real_path(repo)
        self._root = None if root is None else os.fspath(root)

    def _open(self) -> SlotPool:
        return SlotPool.at(self._repo, self._root, _notify)

    def start(
        self, name: str, *, base: str = "", start: str = "", with_changes: bool = False, fetch: bool = True
    ) -> Path:
        """Start the task or bring it back, with nothing running in it. Returns its checkout."""
        request = Request(origin=Origin(base), fetch=fetch)
        opened = open_task(self._open(), name, request, Start(start, with_changes, self._repo))
        return Path(opened.leased.record.path)

    def run(self, name: str, command: Sequence[str], **options: Any) -> int:
        """As `treeward run NAME -- COMMAND`. Takes the options of `reaped`, and returns the exit status."""
        has_environment = options.get("env") is not None
        asked = job_for(command, **{key: options.pop(key) for key in _JOB_OPTIONS if key in options})
        request = Request(Holder(spare=tuple(asked.spare)))
        pool = self._open()
        plan = plans.fresh(pool, asked.command)
        start = Start(place=layout.root_of(self._repo) or self._repo)
        running, _ = launch.in_task(pool, name, plan, request, start)
        status = None
        try:
            job = running.job()
            job.timeout, job.grace = asked.timeout, asked.grace
            job.environment = asked.environment if has_environment else job.environment
            job.directory = None  # the supervisor starts there, so that a missing one raises as for Popen
            with running_job(job, **{"cwd": running.directory, **options}) as process:
                status = process.wait()
                return int(status)
        finally:
            running.leave_task(status)

    def detach(
        self,
        name: str,
        command: Sequence[str] = (),
        *,
        prompt: str | None = None,
        agent: str = "",
        base: str = "",
        start: str = "",
        with_changes: bool = False,
        fetch: bool = True,
        timeout: float | None = None,
    ) -> starting.Started:
        """As `treeward run NAME -d`. With no command, it starts `agent`, or the default one."""
        words = job_for(command, timeout=timeout).command if command else ()
        pool, request = self._open(), Request(origin=Origin(base), fetch=fetch)
        origin = Start(start, with_changes, layout.root_of(self._repo) or self._repo)
        plan = plans.fresh(pool, words, agent, prompt)
        return starting.settle(starting.start(pool, name, plan, request, origin, starting.Limits(timeout)))

    def resume(self, name: str) -> starting.Started:
        """As `treeward resume NAME -d`, for a task that is not running."""
        pool = self._open()
        task = tasks.with_slot(pool, name)
        return starting.settle(starting.resume(pool, task, plans.resumed(pool, task)))

    def send(self, name: str, text: str) -> sending.Sent:
        """Raises TreewardError if the message did not arrive, and will not."""
        return sending.send(self._open(), name, text)

    def wait(
        self, *names: str | Sequence[str], any: bool = False, timeout: float | None = None
    ) -> Sequence[waiting.Waited]:
        """Each result is "done", "waiting", "failed" or "timeout"."""
        words = [word for each in names for word in ([each] if isinstance(each, str) else each)]
        return waiting.wait(self._open(), words, any_one=any, timeout=timeout)

    def show(self, name: str) -> viewing.Shown:
        return viewing.show(self._open(), name)

    def screen(self, name: str) -> str:
        return viewing.screen(self._open(), name)

    def stop(self, name: str) -> stopping.Stopped:
        return stopping.stop(self._open(), name)

    def list(self, *, fetch: bool = False) -> Sequence[TaskStatus]:
        pool = self._open()
        if fetch:
            refreshing.refresh(pool)
        return tasks.list_tasks(pool)

    def diff(self, name: str, *options: str) -> str:
        status, shown = tasks.diff(self._open(), name, options, capture=True)
        if status > 1:
            raise subprocess.CalledProcessError(status, ["git", "diff", *options])
        return shown

    def sync(self, *names: str, fetch: bool = True, ask_agent: bool = False) -> Sequence[Synced]:
        """With no name, as `treeward sync --all`. Each task's `outcome` says what became of it."""
        return [*syncing.sync_each(self._open(), names or None, fetch=fetch, ask_agent=ask_agent)]

    def land(
        self,
        name: str,
        *,
        rebase: bool = False,
        squash: bool = False,
        merge: bool = False,
        message: str = "",
        push: bool = False,
        dry_run: bool = False,
        base: str = "",
    ) -> Landed:
        """Raises WorkKept if the task cannot land. It and the base are then as they were."""
        styles = [style for style, chosen in zip(Style, (rebase, squash, merge), strict=True) if chosen]
        if len(styles) > 1:
            raise TreewardError("choose one of rebase, squash and merge")
        return tasks.land(self._open(), name, Options(next(iter(styles), None), message, push, dry_run, base))

    def pr(self, name: str, *, message: str = "", title: str = "", draft: bool = False) -> Published:
        """Raises WorkKept if the task cannot be pushed, and TreewardError if it was but GitHub failed."""
        return requests.publish(self._open(), name, RequestOptions(message, title, draft))

    def fix_pr(self, name: str) -> sending.Sent:
        """As `treeward pr NAME --fix`."""
        pool = self._open()
        return sending.send(pool, name, requests.fixing_prompt(pool, name)[1])

    def park(self, name: str) -> None:
        tasks.park(self._open(), name)

    def rename(self, name: str, new_name: str) -> None:
        tasks.rename(self._open(), name, new_name)

    def end(self, name: str, *, force: bool = False) -> None:
        """As `treeward return NAME`: raises WorkKept for uncommitted work, unless `force` rescues it."""
        tasks.end(self._open(), name, force=force)
