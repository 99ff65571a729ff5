"""All worktrees share one stash. Each may apply and drop only the entries that it made."""

from typing import NamedTuple

from treeward import text
from treeward.errors import TreewardError
from treeward.guard import slot_access
from treeward.guard.shared import stash_turns
from treeward.guard.shared.scene import Scene, describe, is_before_lease
from treeward.vcs.sharing.stash import Entry, Stash, Worktree

_MOST_SEARCHED = 20


class Push(NamedTuple):
    directory: str
    paths: list[str] | None  # None if they are not known
    untracked: bool

    def may_save(self) -> bool:
        return self.paths is None or Worktree(self.directory).has_changes(self.paths, self.untracked)


class Stack:
    """The stash as it will be at one point of the command line."""

    def __init__(self, root: str) -> None:
        self.root = root
        self.stash = Stash(root)
        self.pushes: list[Push] = []  # those not yet popped, oldest first
        self.dropped: list[Entry] = []
        self.popped_own = False
        self.saves_nothing = False  # one of the pushes has nothing to save
        self.takes_by_position = False
        self.has_pushed = False

    def announce(self) -> None:
        """Call once the whole command line has passed."""
        if self.takes_by_position:
            stash_turns.claim(self.root, pushes=self.has_pushed)

    def entries(self) -> list[Entry | None]:
        """None stands for an entry that the command line will have made."""
        made = [each for each in self.pushes if each.may_save()]
        self.saves_nothing, self.pushes = len(made) < len(self.pushes), made
        return [*(None for _ in made), *(each for each in self.stash.entries if each not in self.dropped)]

    def is_own(self, entry: Entry) -> bool:
        """Whether this worktree's holder is known to have made the entry."""
        if is_before_lease(self.root, entry.time):
            return False
        record = slot_access.record_of(self.root)
        lease = record.lease if record and record.path == self.root else None
        # A task that was parked may have come back in another slot.
        on_tasks_branch = bool(lease and lease.task and entry.branch == lease.branch)
        return on_tasks_branch or self.stash.makers(entry) == [self.root]

    def made_elsewhere(self, entry: Entry) -> str:
        """Where or when somebody else made an entry that `is_own` denies, or "" if that cannot be told."""
        if is_before_lease(self.root, entry.time):
            return "before this lease began"
        makers = self.stash.makers(entry)
        if self.root in makers:
            return ""
        return f"in {describe(makers[0])}" if len(makers) == 1 else "in another worktree"


def check(scene: Scene, stacks: dict[str, Stack], directory: str, verb: str, *details: object) -> None:
    if not (root := scene.shared_worktree(directory)):
        return
    stack = stacks.setdefault(root, Stack(root))
    match verb, details:
        case "push", [list() | None as paths, bool(untracked)]:
            stash_turns.require_free(root, stack.stash)
            stack.pushes.append(Push(directory, paths, untracked))
            stack.has_pushed = True
        case "clear", _:
            for entry in filter(None, stack.entries()):
                _require_own(stack, entry, "drop")
        case _, [str(name), bool(alternative)]:
            _take(stack, verb, name, alternative)


def _take(stack: Stack, verb: str, name: str, alternative: bool) -> None:
    removes = verb != "apply" and not alternative
    number = name.removeprefix("refs/").removeprefix("stash").removeprefix("@{").removesuffix("}") or "0"
    if not (number.isdecimal() and len(number) < 7):
        # An id is how a session claims an entry whose maker cannot be told.
        if (named := stack.stash.named(name)) and stack.made_elsewhere(named):
            _require_own(stack, named, verb)
        return
    stack.takes_by_position = True
    # In `git stash && make && git stash pop || git stash pop`, only one of the two takes an entry.
    if not stack.stash.entries or (alternative and stack.popped_own):
        return
    for entry in stack.entries()[int(number) :][:1]:
        if entry:
            _require_own(stack, entry, verb)
            stack.dropped += [entry] if removes else []
        elif removes:
            stack.pushes.pop()
            stack.popped_own = True


def _require_own(stack: Stack, entry: Entry, verb: str) -> None:
    if stack.is_own(entry):
        return
    where, shown = stack.made_elsewhere(entry), f"{entry.name} ({text.printable(entry.subject[:80])})"
    if not where:
        raise TreewardError(
            f"all worktrees share one stash, and {shown} may have been made in another. Look at it with "
            f"`git stash show -p {entry.commit[:12]}`. If it is this session's work, take it with: "
            f"git stash apply {entry.commit[:12]}"
        )
    empty = " Here `git stash` has nothing to save, so it makes no entry." if stack.saves_nothing else ""
    own = next(filter(stack.is_own, stack.stash.entries[:_MOST_SEARCHED]), None)
    advice = "This worktree has no entry of its own."
    if own:
        command = text.command("git", "stash", verb, *["NAME"] * (verb == "branch"), own.name)
        advice = f"This worktree's newest entry is {own.name} ({text.printable(own.subject[:80])}): {command}"
    raise TreewardError(f"all worktrees share one stash, and {shown} was made {where}.{empty} {advice}")
