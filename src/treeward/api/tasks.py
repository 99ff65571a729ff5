"""Tasks, for programs."""

import logging
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from treeward import files, launch
from treeward.errors import TreewardError
from treeward.pool.operations import Holder, Origin, Request, SlotPool
from treeward.reaper.api import job_for, running_job
from treeward.tasks import operations as tasks
from treeward.tasks.land import Landed, Options
from treeward.tasks.listing import TaskStatus
from treeward.tasks.start import Start, open_task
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
        start = Start(place=layout.root_of(self._repo) or self._repo)
        running, _ = launch.in_task(self._open(), name, list(asked.command), request, start)
        try:
            job = running.job()
            job.timeout, job.grace = asked.timeout, asked.grace
            job.environment = asked.environment if has_environment else job.environment
            job.directory = None  # the supervisor starts there, so that a missing one raises as for Popen
            with running_job(job, **{"cwd": running.directory, **options}) as process:
                status: int = process.wait()
                return status
        finally:
            running.leave_task()

    def list(self) -> Sequence[TaskStatus]:
        return tasks.list_tasks(self._open())

    def diff(self, name: str, *options: str) -> str:
        status, shown = tasks.diff(self._open(), name, options, capture=True)
        if status > 1:
            raise subprocess.CalledProcessError(status, ["git", "diff", *options])
        return shown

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

    def park(self, name: str) -> None:
        tasks.park(self._open(), name)

    def rename(self, name: str, new_name: str) -> None:
        tasks.rename(self._open(), name, new_name)

    def end(self, name: str, *, force: bool = False) -> None:
        """As `treeward return NAME`: raises WorkKept for uncommitted work, unless `force` rescues it."""
        tasks.end(self._open(), name, force=force)
