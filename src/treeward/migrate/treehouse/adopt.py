"""Taking over this clone's treehouse slots where they lie.

A slot is first fenced off in treehouse's state, then recorded, and last marked, which makes it usable.
An interrupted import so leaves slots that neither tool hands out, and the next one finishes them.
"""

import itertools
import os
from contextlib import ExitStack, suppress
from typing import NamedTuple

from treeward import config, files, text
from treeward.errors import ProcessUnknown, TreewardError
from treeward.interop import treehouse
from treeward.migrate.treehouse import homes, owners, state_file
from treeward.migrate.treehouse.state_file import Entry, State
from treeward.pool import ports
from treeward.pool import record as records
from treeward.pool import slot as slots
from treeward.pool.pool import SlotPool
from treeward.pool.record import LeaseRecord, Record
from treeward.pool.recovery import recover
from treeward.pool.slot import Slot
from treeward.vcs import markers
from treeward.vcs.protocol import Registration

ADOPT = "adopt"
ADOPTED = "already adopted"
SKIP = "skip"  # it stays treehouse's
GONE = "gone"


class Finding(NamedTuple):
    """One of this clone's treehouse slots, and what an import does about it."""

    pool: str
    entry: Entry
    path: str
    action: str
    note: str = ""
    name: str = ""  # its number in treeward's pool
    record: Record | None = None  # to be written, if it has none yet
    repository: str = ""


def plan(pool: SlotPool) -> list[Finding]:
    """What `adopt` would do. Takes no lock and writes nothing."""
    return _findings(pool, _states(pool))


def adopt(pool: SlotPool) -> list[Finding]:
    their_pools = sorted({each.pool for each in plan(pool)})
    if not their_pools:
        return []
    with ExitStack() as held:
        for their_pool in their_pools:
            held.enter_context(state_file.lock(their_pool, pool.notify))
        pool.create()
        recover.rebuild_lost_records(pool)
        held.enter_context(pool.lock())
        states = [state_file.read(their_pool) for their_pool in their_pools]
        findings = _findings(pool, states)
        for state in states:
            ours = [each for each in findings if each.pool == state.pool and each.action in (ADOPT, ADOPTED)]
            paths = {each.entry["path"] for each in ours}
            if ours:
                state_file.fence(state, paths)
            for each in ours:
                _take(pool, each)
            state_file.settle(state.pool, paths)
    return findings


def _take(pool: SlotPool, finding: Finding) -> None:
    private = markers.git_dir_of(finding.path) if pool.traits.locates_checkouts else ""
    # treehouse's `destroy` passes the fence if it is told to, but it leaves the deleting to git.
    if private and not os.path.lexists(f"{private}/locked"):
        files.replace_file(f"{private}/locked", treehouse.FENCE_LABEL.encode())
    if finding.record is None:
        return
    slot = Slot(f"{pool.directory}/{finding.name}")
    os.makedirs(slot.directory, exist_ok=True)
    with slot.lock():
        with ports.reserved(pool, slot) as port:
            slot.write(finding.record._replace(port=port))
        if private:
            markers.mark(private, slot.directory)
        else:
            pool.repository.relink(finding.path, finding.record.worktree_id, slot.directory)


def _states(pool: SlotPool) -> list[State]:
    """Each pool that may have a slot of this clone. Names say little: the origin's URL may change."""
    checkouts = [each.path for each in pool.repository.registrations()]
    their_homes = homes(pool, *configured_roots(pool.repo))
    above = {os.path.dirname(os.path.dirname(path)) for path in checkouts}
    certain = {
        their_pool
        for their_pool in above
        if os.path.dirname(their_pool).endswith("/.treehouse") or is_pool(their_pool)
    }
    others = {f"{home}/{name}" for home in their_homes for name in files.names_in(home)}
    states = []
    for their_pool in sorted(
        certain | {files.real_path(their_pool) for their_pool in others if is_pool(their_pool)}
    ):
        try:
            states.append(state_file.read(their_pool))
        except (TreewardError, OSError):
            if their_pool in certain or os.path.basename(their_pool).rpartition("-")[0] == pool.name:
                raise
    return states


def is_pool(directory: str) -> bool:
    state = f"{directory}/{treehouse.STATE_FILE}"
    readable = os.path.isfile(state) and os.access(state, os.R_OK)
    return readable and files.read_bytes(state) != treehouse.MARKER


def configured_roots(repo: str | None) -> list[str]:
    """Those in treehouse's own files, which treeward's files may hide."""
    import tomllib

    roots = []
    own = [f"{repo}/{config.FILE_NAMES[1]}"] if repo else []
    for path in (*own, os.path.expanduser("~/.config/treehouse/config.toml")):
        with suppress(OSError, ValueError):
            roots.append(tomllib.loads((files.read_bytes(path) or b"").decode("utf-8-sig")).get("root"))
    return [root for root in roots if isinstance(root, str) and "\0" not in root]


def _findings(pool: SlotPool, states: list[State]) -> list[Finding]:
    registered = {each.path: each for each in pool.repository.registrations()}
    found: dict[str, Finding] = {}
    for state in states:
        for entry in state.entries:
            path = files.real_path(entry["path"])
            if path in found:
                continue
            if registration := registered.get(path) or _workspace(pool, entry, path):
                found[path] = _examine(pool, state, entry, registration)
            elif note := _why_unregistered(pool, path):
                found[path] = Finding(state.pool, entry, path, SKIP, note)
    return _number(pool, list(found.values()), list(registered.values()))


def _workspace(pool: SlotPool, entry: Entry, path: str) -> Registration | None:
    """jj does not say where its workspaces are, so each is known by its own pointer and name."""
    if pool.traits.locates_checkouts or markers.pointer_of(path) != pool.store:
        return None
    name = state_file.workspace_name(entry)
    return Registration(name, path, "") if markers.is_jj_workspace_named(path, name) else None


def _why_unregistered(pool: SlotPool, path: str) -> str:
    """What keeps a checkout that points to this clone from being adopted. "" for another clone's."""
    pointer = markers.pointer_of(path)
    if files.within(pointer, pool.store):
        return "its registration is missing or names another directory"
    for flavor, store in (("git", ".git"), ("jj", ".jj/repo")):
        if pool.repo and files.within(pointer, f"{pool.repo}/{store}") and not markers.slot_of(path):
            return f"it is a {flavor} slot; import it with TREEWARD_VCS={flavor}"
    return ""


def _examine(pool: SlotPool, state: State, entry: Entry, registration: Registration) -> Finding:
    path = registration.path
    finding = Finding(state.pool, entry, path, ADOPT)
    if not os.path.isdir(path):
        return finding._replace(action=GONE, note="its directory is gone")
    if registration.slot:
        finding = finding._replace(name=os.path.basename(registration.slot))
        if state_file.is_fenced(entry):
            return finding._replace(action=ADOPTED)
        return finding._replace(note="it is treeward's already, but treehouse could hand it out again")
    private = files.real_path(f"{pool.store}/worktrees/{registration.worktree_id}")
    if pool.traits.locates_checkouts and markers.git_dir_of(path) != private:
        note = "its .git file is missing or names another worktree; git worktree repair may mend it"
        return finding._replace(action=SKIP, note=note)
    entry = state.original(entry)
    try:
        owner = owners.owner(entry.get("owner_pid") or 0, entry.get("owner_started_at") or 0)
    except ProcessUnknown as error:
        return finding._replace(action=SKIP, note=f"cannot tell whether its owner still runs: {error}")
    if owner and entry.get("destroying"):
        return finding._replace(action=SKIP, note="treehouse is destroying it")
    lease, note = _lease(entry) if entry.get("leased") else (None, "")
    if owner and not lease:
        lease = LeaseRecord(
            os.urandom(16).hex(), "", records.now(), owner, subshell=True, declared=[owner.pid]
        )
        note = f"in use by treehouse's process {owner.pid}, and held until that exits"
    record = Record(
        path=path,
        flavor=pool.flavor,
        store=pool.store,
        worktree_id=registration.worktree_id,
        repo=pool.repo or "",
        created_at=_moment(entry.get("created_at")),
        ready=True,
        base=entry.get("base_branch") or "",
        # With no signature, a seed is deleted only if it equals its source. Any other is rescued.
        seeds={name: [] for name in entry.get("seeded_paths") or () if _is_seed(name)},
        lease=lease,
        outdated=True,
    )
    return finding._replace(entry=entry, note=note, record=record)


def _lease(entry: Entry) -> tuple[LeaseRecord, str]:
    label, pid = entry.get("lease_holder") or "", entry.get("lease_holder_pid")
    known = entry.get("lease_id") or ""  # the oldest leases have none
    lease = LeaseRecord(
        known if known.isalnum() else os.urandom(16).hex(), label, _moment(entry.get("leased_at"))
    )
    if label == treehouse.RECOVERED_LABEL:
        return lease._replace(
            recovered=True
        ), "treehouse's record of it is lost; it is freed once that is safe"
    note = f"leased by {text.printable(label)}" if label else "leased"
    if not pid:
        return lease, note
    with suppress(ProcessUnknown):
        stamp, age = entry.get("lease_holder_start") or 0, records.seconds_since(lease.since)
        if process := owners.lease_holder(pid, stamp, age):
            return lease._replace(
                process=process, declared=[pid]
            ), f"{note}, for as long as process {pid} runs"
    return lease, f"{note}; its holder process {pid} is not to be found, so it is kept until returned"


def _moment(stored: str | None) -> str:
    return stored if stored and not stored.startswith("0001-") else records.now()  # Go's "no time"


def _is_seed(name: object) -> bool:
    steps = name.lower().split("/") if isinstance(name, str) and "\0" not in name else [""]
    return {"", ".", "..", ".git", ".jj"}.isdisjoint(steps)


def _number(pool: SlotPool, findings: list[Finding], registrations: list[Registration]) -> list[Finding]:
    """Give each slot its treehouse number if that is free, and else one above all the rest."""
    taken = {slot.name for slot in slots.recorded(pool.directory)}
    taken |= {Slot(each.slot).name for each in registrations if os.path.dirname(each.slot) == pool.directory}
    names = {record.path: slot.name for slot, record in pool.slots() if record}  # from an interrupted import
    unnamed = [each for each in findings if each.record and each.path not in names]
    for each in unnamed:
        wanted = each.entry["name"]
        if (
            wanted.isascii()
            and wanted.isdigit()
            and len(wanted) < 10
            and wanted[0] != "0"
            and wanted not in taken
        ):
            names[each.path] = wanted
            taken.add(wanted)
    spare = itertools.count(max(map(int, taken), default=0) + 1)
    names |= {each.path: str(next(spare)) for each in unnamed if each.path not in names}
    return [each._replace(name=names[each.path]) if each.record else each for each in findings]
