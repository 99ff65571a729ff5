"""The answers to a keeper's requests, whether they come through its socket or from its own process."""

from functools import partial
from typing import Any

from treeward.guard import checks, reports, shell
from treeward.guard.keeper import client
from treeward.guard.question import Caller, Use
from treeward.guard.session import Session
from treeward.guard.tools import settings as tool_settings


class Service:
    """Each public method or attribute answers one request of `client.Keeper`."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._told = ""
        self.revoke = session.revoke
        self.plan, self.implement, self.leave = session.plan, session.implement, session.leave
        self.lazy, self.grantable, self.grant = session.lazy, session.grantable, session.grant
        self.leases, self.grants = partial(reports.leases, session), partial(reports.grants, session)

    def check(self, caller: dict[str, Any], use: dict[str, Any]) -> list[str]:
        who = Caller(**caller)
        commands = [shell.Classification(*fields) for fields in use["commands"]]
        self.follow(who.host_plan)
        return checks.check(self._session, who, Use(**{**use, "commands": commands}))

    def tool_setting(self, name: str, host_plan: bool | None) -> str:
        self.follow(host_plan)
        return tool_settings.effect_of(self._session, name)

    def follow(self, host_plan: bool | None) -> None:
        if host_plan is not None:
            self._session.follow_host_plan(host_plan)

    def news(self, host_plan: bool | None, again: bool) -> str:
        """The note for the model, or "" if it is the same as last time and `again` is false."""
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
            "host": session.writer.host,
            "session": session.writer.session_id,
            "pid": session.writer.pid,
            "origin": session.origin,
            "roots": session.roots,
        }


class InProcess(client.Keeper):
    """For a host such as Pi, whose session lives in the process that asks. Errors keep their own classes."""

    def __init__(self, session: Session) -> None:
        super().__init__(client.address(session.host.name, session.writer.session_id, session.writer.pid))
        self._service = Service(session)

    def _call(self, request: str, *arguments: object) -> Any:
        return getattr(self._service, request)(*arguments)
