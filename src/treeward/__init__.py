"""Warm git worktrees, a process reaper and a write guard for many coding agents on one machine."""

__version__ = "0.3.0"

TYPE_CHECKING = False  # every command imports this module, so it loads nothing until asked
if TYPE_CHECKING:
    from treeward.api.pool import Lease, Pool
    from treeward.api.tasks import Tasks
    from treeward.errors import PoolFull, TreewardError, WorkKept
    from treeward.pool.status import SlotStatus
    from treeward.reaper.api import reaped
    from treeward.tasks.listing import TaskStatus
    from treeward.writers import who_writes
del TYPE_CHECKING

__all__ = [
    "Lease",
    "Pool",
    "PoolFull",
    "SlotStatus",
    "TaskStatus",
    "Tasks",
    "TreewardError",
    "WorkKept",
    "reaped",
    "who_writes",
]

_HOMES = {
    "Lease": "api.pool",
    "Pool": "api.pool",
    "PoolFull": "errors",
    "SlotStatus": "pool.status",
    "TaskStatus": "tasks.listing",
    "Tasks": "api.tasks",
    "TreewardError": "errors",
    "WorkKept": "errors",
    "reaped": "reaper.api",
    "who_writes": "writers",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'treeward' has no attribute {name!r}")
    import importlib

    return getattr(importlib.import_module(f"treeward.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
