"""One Pi session: the shim's requests, and what it is told to show and save."""

import itertools
import json
import os
from typing import Any, NoReturn

from treeward import text
from treeward.agents.pi import PROTOCOL, calls, commands, saved, tools
from treeward.agents.pi.link import Link
from treeward.agents.pi.packages import allowlist
from treeward.agents.pi.turns import Turns
from treeward.errors import TreewardError
from treeward.guard import CONFLICT, IMPLEMENT, LAZY, LOST, PLAN, UNGUARDED, reports
from treeward.guard.keeper import client, opening
from treeward.guard.keeper.opening import Opening
from treeward.guard.saved import Selection
from treeward.guard.session import Host, Session
from treeward.pool.activity import STOPPED

HOST = Host("Pi", implement="/implement", grant="/grant-file")
_WIDGET_FILES = 5
_WIDEST_NAME = 100


def main() -> NoReturn:
    link = Link()
    child = Child(link)
    link.serve(child.handle, child.tick)


class Child:
    session: Session
    _turns: Turns

    def __init__(self, link: Link) -> None:
        self._link = link
        self._running = False
        self._off = False
        self._launch = ""
        self._pi: dict[str, Any] = {}
        self._saved: Selection | None = None
        self._view: dict[str, Any] = {}
        self._announced = ("", "")

    @property
    def _address(self) -> str:
        return client.address("pi", self.session.writer.session_id, self._pi["pid"])

    def handle(self, method: str, arguments: dict[str, Any]) -> object:
        if method == "start":
            return self._start(arguments)
        if method == "turn":
            self._turns.report(**arguments)
            return None
        if method == "stop":
            self._turns.report(STOPPED)
            self._running = False
            if arguments.get("reason") == "new" and not self._off:
                opening.leave_word(self.session, self._address)
            self.session.close()
            return None
        try:
            if method == "check":
                return calls.check(self.session, self._link, calls.Asked(**arguments))
            return self._handle(method, **arguments)
        finally:
            self.tick()

    def _handle(self, method: str, /, name: str = "", given: str = "") -> object:
        match method:
            case "command":
                if commands.run(self.session, self._link, name, given):
                    self._saved = None  # even if nothing changed, the user has now chosen it
            case "tool":
                return tools.run(self.session, self._link, self._pi, name, calls.decode(given))
            case "note":
                self._view = {}  # another extension may have changed the tools or the footer
                return reports.note(self.session)
            case "moved":
                # Going back in the conversation must not bring back authority that was given up.
                self._saved, self._view = None, {}
        return None

    def _start(self, given: dict[str, Any]) -> dict[str, object]:
        if given.get("protocol") != PROTOCOL:
            raise TreewardError("the extension is from another release of treeward")
        self._pi, self._launch, self._off = given["pi"], given["launch"], given["off"]
        self.session = Session(HOST, given["sessionId"], self._pi["pid"], given["cwd"])
        self._turns = Turns(
            given["sessionId"],
            given["transcript"],
            self._pi["pid"],
            given["cwd"],
            listens=bool(given.get("listens")),
        )
        self._turns.report(given["state"])
        last = saved.newest(given["entries"], given["cwd"])
        # What the user has chosen since Pi started takes precedence over Pi's flags.
        flags = {} if last.launch == self._launch else given["flags"]
        if given["reason"] != "startup" and (last.selection or last.problem):
            flags = {"plan": flags.get("plan")}  # nor may the flags widen a session that was switched to
        worth_saving = self._enter_first_state(given, flags, last)
        self._saved = last.selection if worth_saving else self.session.selection()
        self._running = True
        self.tick()
        if given["reason"] == "startup" and not given["failure"]:
            self._mention_dropped_prompt(given["flags"])
        # pi-session-mode hid the write tools by switching them off, which Pi's transcript remembers.
        return {"switchedOff": calls.WRITE_TOOLS if last.foreign else [], "inbox": self._turns.inbox}

    def _enter_first_state(self, given: dict[str, Any], flags: dict[str, Any], last: saved.Entry) -> bool:
        """Returns whether to save the new state. An entry that failed to restore is kept for a retry."""
        first = self._opening(given, flags, last)
        opening.enter(self.session, first)
        if first.mode == UNGUARDED:
            return False
        if first.crash or first.replaced:
            return True
        if first.doubt or flags.get("plan"):
            return False
        if flags.get("leaseRoots") is not None:
            _implement_roots(self.session, flags["leaseRoots"])
        return bool(first.mode) or last.selection is None

    def _opening(self, given: dict[str, Any], flags: dict[str, Any], last: saved.Entry) -> Opening:
        names_roots = flags.get("leaseRoots") is not None
        if self._off:
            return Opening(UNGUARDED)
        if given["failure"]:
            return Opening(saved=last.selection, crash=given["failure"])
        if given["reason"] == "new" and (earlier := opening.take_word(self._address)):
            return Opening(replaced=earlier)
        if flags.get("plan"):
            return Opening(PLAN, last.selection)
        if flags.get("lazy") and (flags.get("implement") or names_roots):
            clash = "--lazy cannot be combined with --implement or --lease-roots"
            return Opening(saved=last.selection, doubt=clash)
        if names_roots:
            return Opening(PLAN, last.selection)  # until they are taken
        if flags.get("implement") or flags.get("lazy"):
            return Opening(LAZY if flags.get("lazy") else IMPLEMENT, last.selection)
        return Opening(saved=last.selection, doubt=last.problem)

    def _mention_dropped_prompt(self, flags: dict[str, Any]) -> None:
        for flag, word in itertools.pairwise(self._pi["arguments"]):
            if flag.startswith("--") and flags.get(flag[2:]) is True and not word.startswith(("-", "@")):
                advice = f"Pi takes the word after {flag} for its value, so your prompt was not sent."
                self._link.notify(f"{advice} Put the prompt first: pi PROMPT {flag}", "warning")

    def tick(self) -> None:
        """Notice what has changed, then save and show it."""
        if not self._running:
            return
        view = self._current_view()
        if (selection := self.session.selection()) != self._saved and not self._off:
            self._saved = selection
            self._link.tell("save", entries=saved.entries(selection, self._launch))
        if view != self._view:
            self._view = view
            self._link.tell("show", **view)
        state, reason = self.session.state, self.session.reason
        if (state, reason) != self._announced:
            if reason:
                self._link.notify(reports.situation(self.session), "warning")
            elif self._announced[0] == CONFLICT and state in (LAZY, IMPLEMENT):
                self._link.notify("The conflict is over.")
            self._announced = state, reason

    def _current_view(self) -> dict[str, Any]:
        session = self.session
        shown = reports.counts(session)
        if session.roots:
            names = [_clipped(os.path.basename(root), 24) for root in session.roots]
            shown["leases"] += f" ({text.some(names, 3)})"
        widget = [f"grant: {_clipped(text.short_path(path), _WIDEST_NAME)}" for path in session.files]
        if len(widget) > _WIDGET_FILES:
            widget[_WIDGET_FILES:] = [f"and {len(widget) - _WIDGET_FILES} more; see /grants"]
        hidden = list(calls.WRITE_TOOLS) if calls.writes_barred(session) else []
        if not os.path.lexists(os.path.join(self._pi["agentDirectory"], allowlist.FILE_NAME)):
            hidden.append("activate_pi_package")
        alarm = session.state in (CONFLICT, LOST, UNGUARDED)
        return {"state": session.state, **shown, "alarm": alarm, "widget": widget, "hidden": hidden}


def _implement_roots(session: Session, value: str) -> None:
    try:
        roots = json.loads(value)
    except (ValueError, RecursionError):
        roots = None
    if not (isinstance(roots, list) and roots and all(isinstance(root, str) for root in roots)):
        session.plan("--lease-roots needs a JSON array of paths, such as '[\"../api\"]'")
        return
    try:
        session.implement(roots)
    except (TreewardError, OSError) as error:
        if session.state != CONFLICT:
            session.plan(str(error))


def _clipped(name: str, width: int) -> str:
    return name if len(name) <= width else f"...{name[3 - width :]}"
