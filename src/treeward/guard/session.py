"""One agent session: its state, its write locks, and how it moves between states."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from treeward import config, files, text, writers
from treeward.errors import TreewardError
from treeward.guard import (
    CONFLICT,
    IMPLEMENT,
    LAZY,
    LOST,
    PLAN,
    UNGUARDED,
    State,
    places,
    restoring,
    slot_access,
)
from treeward.guard.saved import Selection
from treeward.guard.write_locks import MAX_WRITE_LOCKS, WriteLocks, Writer
from treeward.vcs import layout


class Host(NamedTuple):
    """What the guard must be told about a host."""

    name: str
    implement: str  # what the user types to allow writes, for messages
    grant: str  # and to grant a file
    own_files: tuple[str, ...] = ()  # globs of its plan and memory files, always writable; `*` matches `/`
    sandboxed: bool = False  # it runs the model's commands in a sandbox, and its hooks outside


class Session:
    """Starts in PLAN, holding nothing. `roots` and `files` are the canonical paths that it has locked.

    `files` has every grant, and a folder there ends in a slash.
    """

    def __init__(self, host: Host, session_id: str, agent_pid: int, cwd: str) -> None:
        self.host = host
        self.writer = Writer(host.name, session_id, agent_pid)
        self.origin = files.real_path(cwd)
        self.tenant = slot_access.Tenant(session_id, agent_pid, self.origin)
        self.state = PLAN
        self.reason = ""  # why the session is in this state, if the user did not choose it
        self.last_failure = ""
        self.requested: Selection | None = None  # in CONFLICT, what the user asked for
        self.implicit = False  # true if a write chose the worktrees, false if the user did
        self._locks = WriteLocks(self.writer)
        self.conflict: writers.Contended | None = None  # in CONFLICT, who is in the way
        self._slots: dict[str, str] = {}  # each slot's lease id when the session entered it
        self._before_host_plan: Selection | None = None
        self._disabled = False

    @property
    def roots(self) -> list[str]:
        return self._locks.paths(file=False)

    @property
    def files(self) -> list[str]:
        return self._locks.paths(file=True)

    @property
    def guarded(self) -> bool:
        """Whether the shell may only read. That includes a session that holds only granted files."""
        return not (self.state in (LAZY, UNGUARDED) or self.roots)

    @property
    def awaits_first_write(self) -> bool:
        return self.state == LAZY or (self.state == CONFLICT and self.requested is None)

    @property
    def in_host_plan(self) -> bool:
        return self._before_host_plan is not None

    def start(self, mode: str = "", saved: Selection | None = None) -> None:
        """Enter `mode`, else what was saved, else the configured mode. On failure, stay in PLAN."""
        if mode == UNGUARDED:
            self._disabled = True
            self._enter(UNGUARDED, "the guard is switched off")
            return
        try:
            self._remember_slots([self.origin])
            saved = saved and restoring.carried_here(saved, self.origin)
            if saved and mode:
                self._slots |= saved.slots  # so that a flag cannot skip the check for a reassigned slot
            if saved and not mode:
                self.restore(saved)
            else:
                self.restore(Selection(mode or self.settings().guard_start, slots=tuple(self._slots.items())))
        except (TreewardError, OSError) as error:
            self._enter(PLAN, str(error))

    def settings(self) -> config.Config:
        root = layout.root_of(self.origin)
        return config.load(root and layout.main_checkout(root))

    def selection(self) -> Selection:
        if chosen := self._before_host_plan or self.requested:
            return chosen
        mode = LAZY if self.awaits_first_write or self.state == UNGUARDED else self.state
        return self._select(PLAN if mode == LOST else mode, self.roots, self.files, self.implicit)

    def _select(
        self, mode: str, roots: Sequence[str] = (), granted: Sequence[str] = (), implicit: bool = False
    ) -> Selection:
        slots = tuple(self._slots.items())
        return Selection(mode, self.origin, tuple(roots), tuple(granted), slots, implicit)

    def restore(self, saved: Selection) -> None:
        """Release everything, then take what `saved` names. If anything has changed, stay guarded."""
        if self._disabled:
            return
        self._before_host_plan = None
        self._enter(PLAN)
        self._slots |= saved.slots
        if saved.mode == PLAN:
            return
        try:
            restoring.require_unchanged(saved, self.origin)
            if saved.mode == LAZY:
                self._become_lazy()
                if saved.files:
                    self.grant(saved.files)
            elif saved.roots or saved.files:
                self._take(saved.roots, saved.files, saved.implicit)
                self.implicit = saved.implicit
            else:
                self.implement()
        except (TreewardError, OSError) as error:
            if self.state != CONFLICT:
                self._enter(PLAN, str(error))

    def lazy(self) -> None:
        """Hold nothing until the next write."""
        self._require_steerable()
        self._require_own_slot(self.origin)
        self._become_lazy()

    def _become_lazy(self) -> None:
        if layout.root_of(self.origin):
            self._enter(LAZY)
        else:
            self._enter(UNGUARDED, "the session started outside git")

    def plan(self, reason: str = "") -> list[str]:
        """Release everything. Returns the roots that were held."""
        if self._disabled:
            self._require_steerable()
        released = self.roots
        self._enter(PLAN, reason)
        if self.in_host_plan:
            self._before_host_plan = self._select(PLAN)
        return released

    def follow_host_plan(self, on: bool) -> None:
        """Stay in PLAN while the host's own plan mode is on, then go back to the earlier state."""
        if on and not self.in_host_plan and not self._disabled:
            self._before_host_plan = self.selection()
            # The reason stays only if the session will still be in plan afterwards.
            self._enter(PLAN, self.reason if self._before_host_plan.mode == PLAN else "")
        elif not on and self._before_host_plan:
            reason = self.reason
            self.restore(self._before_host_plan)
            self.reason = self.reason or reason

    def implement(self, paths: Sequence[str] = (), cwd: str = "") -> None:
        """Add the worktrees at `paths`, all or none. With no paths, hold at least that of `cwd`."""
        self._require_steerable()
        self.refresh()
        cwd = files.real_path(cwd or self.origin)
        if paths:
            try:
                roots = [places.require_root(places.typed(path, cwd)) for path in _few(paths)]
            except TreewardError as error:
                self._fail(error)
                raise
            self._take(roots)
        elif self.roots:
            return
        elif self.requested:
            self._take(self.requested.roots, self.requested.files)
        elif root := layout.root_of(cwd) or layout.root_of(self.origin):
            self._require_own_slot(root)
            self._take([root])
        elif not self.files:
            self._become_lazy()

    def grantable(self, paths: Sequence[str], cwd: str = "") -> list[str]:
        """The canonical files and folders that granting `paths` would cover. Takes nothing."""
        self._require_steerable()
        if not paths:
            raise TreewardError("name at least one file or folder to grant")
        resolved = {places.as_grant(places.typed(path, cwd or self.origin)) for path in _few(paths)}
        for path in paths:
            if path.endswith("/") and not os.path.isdir(places.typed(path, cwd or self.origin)):
                raise TreewardError(f"{text.printable(path)} is not a folder; make it first")
        return [places.require_grantable(path) for path in sorted(resolved)]

    def grant(self, granted: Sequence[str]) -> None:
        """Hold the files that `grantable` returned. Call this only once a person has confirmed them."""
        self._require_steerable()
        self.refresh()
        for path in granted:
            places.require_grantable(path)
        try:
            self._locks.add(files=granted)
        except TreewardError as error:
            self.last_failure = str(error)
            raise
        if not self.awaits_first_write:
            self.state, self.reason, self.requested = IMPLEMENT, "", None

    def revoke(self, paths: Sequence[str] = (), cwd: str = "") -> list[str]:
        """End the grants of `paths`, all or none, or else every grant. Returns those that have ended."""
        pending = self._before_host_plan or self.requested  # what the session will take later
        granted = list(pending.files) if pending else self.files
        ended = [places.grant_named(path, cwd or self.origin, granted) for path in _few(paths)] or granted
        if pending:
            pending = pending._replace(files=tuple(path for path in granted if path not in ended))
            if ended and pending.mode == IMPLEMENT and not (pending.roots or pending.files):
                pending = pending._replace(mode=PLAN)
            if self.in_host_plan:
                self._before_host_plan = pending
            elif ended:
                self.restore(pending)
            return ended
        self._locks.release(ended)
        self._settle()
        return ended

    def take_for_write(self, roots: Sequence[str], own: str = "") -> None:
        """Lock `roots` for a write. If it is the first write and `own` is taken, enter CONFLICT."""
        first = self.awaits_first_write
        try:
            self._add(roots)
        except writers.Contended as error:
            if first and error.path == own:
                self._enter_conflict(error, None)
            raise
        self.implicit |= first

    def leave(self, root: str, cwd: str) -> None:
        """The host is done with the worktree `root`, and carries on in `cwd`."""
        self._slots = {path: lease for path, lease in self._slots.items() if not files.within(path, root)}
        if files.within(self.origin, root):
            self.origin = self.tenant.origin = files.real_path(cwd)
        self._locks.release([path for path in self.roots if files.within(path, root)])
        self._settle()

    def _settle(self) -> None:
        if self.state == IMPLEMENT and not self.roots and not self.files:
            self.state = LAZY if self.implicit else PLAN

    def refresh(self) -> None:
        """Notice a lost write lock or slot, or the end of a conflict. Raises if a slot is unreadable."""
        if self.state in (PLAN, LOST, UNGUARDED):
            return
        if gone := self._locks.broken():
            # Deleting an extra worktree, such as a scratch repository, does not cost the session the rest.
            kept = set(self.roots) - set(gone) or (self.implicit and os.path.isdir(self.origin))
            if not kept or any(os.path.lexists(path) or path in self.files for path in gone):
                self.lose(f"{text.short_path(gone[0])} was moved, replaced or removed")
                return
            for root in gone:
                self.leave(root, self.origin)
        if self.tenant.is_returning:
            self._leave_returned_slots()
        if change := slot_access.reassigned({path: lease for path, lease in self._slots.items() if lease}):
            self.lose(change)
        elif self.state == CONFLICT and self.conflict:
            self._retry(self.conflict.path)

    def _leave_returned_slots(self) -> None:
        for root in self.roots:
            given_back = root in self._slots and slot_access.reassigned({root: self._slots[root]})
            if given_back and not files.within(self.origin, root):
                self.leave(root, self.origin)

    def _retry(self, path: str) -> None:
        file = bool(self.requested and path in self.requested.files)
        if writers.observe(path, file=file).state != writers.FREE:
            return
        if self.requested:
            self.restore(self.requested)
        else:
            self.state, self.reason = LAZY, ""

    def lose(self, reason: str) -> None:
        self._enter(LOST, reason)
        self.last_failure = reason

    def close(self) -> None:
        self._enter(PLAN)

    def _enter(self, state: State, reason: str = "") -> None:
        """Move to a state that holds nothing."""
        self.state, self.reason, self.requested, self.implicit = state, reason, None, False
        self._locks.release()

    def _take(self, roots: Sequence[str], granted: Sequence[str] = (), implicit: bool = False) -> None:
        """Add what the user asked for. With nothing held, a failure leaves the session guarded."""
        try:
            self._add(roots, granted)
        except TreewardError as error:
            self._fail(error)
            if self.state == PLAN and isinstance(error, writers.Contended):
                self._remember_slots(roots)
                self._enter_conflict(error, self._select(IMPLEMENT, roots, granted, implicit))
            raise

    def _fail(self, error: TreewardError) -> None:
        self.last_failure = str(error)
        if not self.roots and not self.files:
            self._enter(PLAN, str(error))

    def _add(self, roots: Sequence[str], granted: Sequence[str] = ()) -> None:
        try:
            for file in self.files:
                if any(files.within(file, root) for root in roots):
                    raise TreewardError(f"the granted file {text.short_path(file)} is now inside a worktree")
            entered = {root: lease for root in roots if (lease := slot_access.lease_id(root)) is not None}
            self._locks.add(roots, granted)
        except TreewardError as error:
            self.last_failure = str(error)
            raise
        self.tenant.is_returning &= not entered
        # Forget the slots that the session no longer uses, and those whose lease has changed.
        self._slots = entered | {path: lease for path, lease in self._slots.items() if self._current(path)}
        self.state, self.reason, self.requested, self.last_failure = IMPLEMENT, "", None, ""

    def _current(self, path: str) -> bool:
        relevant = path in self.roots or files.within(self.origin, path)
        return relevant and slot_access.lease_id(path) == self._slots[path]

    def _enter_conflict(self, error: writers.Contended, requested: Selection | None) -> None:
        self.state, self.reason, self.requested, self.conflict = CONFLICT, str(error), requested, error

    def _remember_slots(self, paths: Sequence[str]) -> None:
        for record in filter(None, map(slot_access.record_of, paths)):
            self._slots[record.path] = record.lease.id if record.lease else ""

    def _require_own_slot(self, path: str) -> None:
        record = slot_access.record_of(path)
        if record is None or record.path not in self._slots:
            return
        if record.lease and self.tenant.has(record.lease, through_ancestor=True):
            self._remember_slots([path])
        if change := slot_access.reassigned({record.path: self._slots[record.path]}):
            anyway = f"{self.host.implement} {text.command(record.path)}"
            raise TreewardError(f"{change}. Start again with `treeward run`, or take it anyway: {anyway}")

    def _require_steerable(self) -> None:
        if self._disabled:
            raise TreewardError("the guard is switched off for this session; restart the agent to use it")
        if self.in_host_plan:
            raise TreewardError(f"{self.host.name} is in its own plan mode; leave that first")


def _few(paths: Sequence[str]) -> Sequence[str]:
    if len(paths) > MAX_WRITE_LOCKS:
        raise TreewardError(f"name at most {MAX_WRITE_LOCKS} paths")
    return paths
