"""treeward's own commands, as the guard must know them. Every command of the parser has an entry."""

from enum import Enum, auto
from types import SimpleNamespace


class Targets(Enum):
    """Which of a command's operands name a slot or a task that it changes."""

    NONE = auto()
    ALL = auto()
    FIRST = auto()
    ALL_BUT_LAST = auto()
    BEFORE_DASHES = auto()  # the first, if a `--` or an agent's flag follows. Else it takes a free slot.


class Command(SimpleNamespace):
    """With no field set, it may change something, but nothing of another holder's."""

    observes: bool = False  # it may run in plan mode
    only_with: tuple[str, ...] | None = None  # it observes only if it has no other argument than these
    observing_actions: tuple[str, ...] = ()  # those of its actions that may run in plan mode
    has_actions: bool = False  # its first operand chooses one, which has a --help of its own
    runs: bool = False  # a command that its arguments give
    passes_on: bool = False  # the words after `--` are another program's
    targets: Targets = Targets.NONE
    only_started: bool = False  # a session may aim it only at its own task, and those that it has started
    needs_yes: bool = False  # without --yes it is a dry run
    gives_back: bool = False  # a slot, so a session that runs it expects to lose one
    user_only: bool = False  # unless it observes, a model could widen its own authority with it


COMMANDS = {
    "run": Command(runs=True, passes_on=True, targets=Targets.BEFORE_DASHES),
    "list": Command(observes=True),
    "ls": Command(observes=True),
    "diff": Command(observes=True),  # unless an option makes git write
    "show": Command(observes=True),
    "wait": Command(observes=True),
    "send": Command(targets=Targets.FIRST, only_started=True),
    "attach": Command(user_only=True),  # its keys could answer another agent's dialog
    "stop": Command(targets=Targets.ALL, only_started=True),
    "resume": Command(passes_on=True, targets=Targets.FIRST),
    "sync": Command(targets=Targets.ALL, gives_back=True),  # it ends a task that has been merged
    "land": Command(targets=Targets.ALL, gives_back=True),
    "pr": Command(targets=Targets.ALL),
    "park": Command(targets=Targets.ALL, gives_back=True),
    "rename": Command(targets=Targets.ALL_BUT_LAST),
    "exec": Command(runs=True, passes_on=True, targets=Targets.FIRST),
    "cd": Command(),
    "get": Command(),
    "return": Command(targets=Targets.ALL, gives_back=True),
    "status": Command(),
    "current": Command(observes=True),
    "lease": Command(targets=Targets.ALL),
    "enter": Command(targets=Targets.ALL),
    "env": Command(),
    "warm": Command(),
    "prune": Command(),
    "destroy": Command(targets=Targets.ALL, needs_yes=True, gives_back=True),
    "rescue": Command(has_actions=True, observing_actions=("list", "show"), needs_yes=True),
    "reap": Command(runs=True),
    "kill": Command(),
    "guard": Command(
        has_actions=True,
        observing_actions=("who", "leases", "grants", "segment", "plan", "revoke"),
        user_only=True,
    ),
    "readonly": Command(runs=True),
    "handoff": Command(has_actions=True, observing_actions=("save",)),
    "hook": Command(user_only=True),
    "setup": Command(has_actions=True),  # only the user may --remove a host's hooks
    "shell-init": Command(),
    "completion": Command(),
    "init": Command(),
    "trust": Command(),
    "import": Command(),
    "doctor": Command(observes=True, only_with=("--json",)),
    "update": Command(),
}


def named(word: str) -> Command:
    return COMMANDS.get(word) or Command()
