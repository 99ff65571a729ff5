"""What `remote.call` can ask of a session. Each public method is one request."""

from typing import Any

from treeward.guard import checks, reports, shell
from treeward.guard.session import Session


class Service:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._told = ""

    def check_writes(self, paths: list[str], cwd: str, host_plan: bool | None, planning: bool) -> None:
        self.follow(host_plan)
        checks.check_writes(self._session, paths, cwd, planning=planning)

    def check_shell(self, found: list[Any], cwd: str, host_plan: bool | None, planning: bool) -> None:
        """The hook classifies, so that no command can crash or stall the process that holds the locks."""
        self.follow(host_plan)
        checks.check_classified(self._session, shell.Classification(*found), cwd, planning=planning)

    def check_worktree_change(self, host_plan: bool | None, planning: bool) -> None:
        self.follow(host_plan)
        checks.check_worktree_change(self._session, planning=planning)

    def follow(self, host_plan: bool | None) -> None:
        """`host_plan` is whether the host is in its own plan mode, or None if the event does not say."""
        if host_plan is not None:
            self._session.follow_host_plan(host_plan)

    def news(self, host_plan: bool | None, again: bool) -> str:
        """The note for the model, unless it has been told just that."""
        self.follow(host_plan)
        told, self._told = self._told, reports.note(self._session)
        return self._told if again or told != self._told else ""

    def describe(self) -> dict[str, Any]:
        session = self._session
        return {
            "segment": reports.segment(session),
            "situation": reports.situation(session),
            "state": session.state,
            "reason": session.reason,
            "host": session.holder.host,
            "session": session.holder.session_id,
            "pid": session.holder.pid,
            "origin": session.origin,
            "roots": session.roots,
        }

    def leases(self, path: str, cwd: str) -> dict[str, Any]:
        return reports.leases(self._session, path, cwd)

    def grants(self, path: str, cwd: str) -> dict[str, Any]:
        return reports.grants(self._session, path, cwd)

    def plan(self) -> list[str]:
        return self._session.plan()

    def implement(self, paths: list[str], cwd: str) -> None:
        self._session.implement(paths, cwd)

    def grantable(self, paths: list[str], cwd: str) -> list[str]:
        return self._session.grantable(paths, cwd)

    def grant(self, files: list[str]) -> None:
        self._session.grant(files)

    def leave(self, root: str, cwd: str) -> None:
        self._session.leave(root, cwd)
