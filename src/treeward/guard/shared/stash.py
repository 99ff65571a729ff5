"""All worktrees share one stash. Each may apply and drop only the entries that it made."""

from treeward import text
from treeward.errors import TreewardError
from treeward.guard import slot_access
from treeward.guard.shared import stash_turns
from treeward.guard.shared.scene import Scene, describe, is_before_lease
from treeward.vcs.sharing.stash import Entry, Stash, Worktree

_MOST_SEARCHED = 20


class Stack:
    """The stash as it will be at one point of the command line."""

    def __init__(self, root: str) -> None:
        self.root = root
        self.stash = Stash(root)
        self.pushes: list[tuple[str, list[str] | None, bool]] = []  # those not yet popped, oldest first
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
        made = [
            each for each in self.pushes if each[1] is None or Worktree(each[0]).has_changes(each[1], each[2])
        ]
        self.saves_nothing, self.pushes = len(made) < len(self.pushes), made
        return [*(None for _ in made), *(each for each in self.stash.entries if each not in self.dropped)]

    def stranger(self, entry: Entry) -> str | None:
        """Who made the entry: "" for this worktree's holder, and None if that cannot be told."""
        makers, record = self.stash.makers(entry), slot_access.record_of(self.root)
        lease = record.lease if record and record.path == self.root else None
        if is_before_lease(self.root, entry.time):
            return "before this lease began"
        if makers == [self.root] or (lease and lease.task and entry.branch == lease.branch):
            return ""  # a task that was parked may have come back in another slot
        if self.root in makers:
            return None
        return f"in {describe(makers[0])}" if len(makers) == 1 else "in another worktree"


def check(scene: Scene, directory: str, verb: str, *details: object) -> None:
    if not (root := scene.shared_worktree(directory)):
        return
    stack = scene.stacks.setdefault(root, Stack(root))
    match verb, details:
        case "push", [list() | None as paths, bool(untracked)]:
            stash_turns.require_free(root, stack.stash)
            stack.pushes.append((directory, paths, untracked))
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
        if (named := stack.stash.named(name)) and stack.stranger(named) is not None:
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
    where, shown = stack.stranger(entry), f"{entry.name} ({text.printable(entry.subject[:80])})"
    if where == "":
        return
    if where is None:
        raise TreewardError(
            f"all worktrees share one stash, and {shown} may have been made in another. Look at it with "
            f"`git stash show -p {entry.commit[:12]}`. If it is this session's work, take it with: "
            f"git stash apply {entry.commit[:12]}"
        )
    empty = " Here `git stash` has nothing to save, so it makes no entry." if stack.saves_nothing else ""
    own = next((each for each in stack.stash.entries[:_MOST_SEARCHED] if stack.stranger(each) == ""), None)
    advice = "This worktree has no entry of its own."
    if own:
        command = text.command("git", "stash", verb, *["NAME"] * (verb == "branch"), own.name)
        advice = f"This worktree's newest entry is {own.name} ({text.printable(own.subject[:80])}): {command}"
    raise TreewardError(f"all worktrees share one stash, and {shown} was made {where}.{empty} {advice}")
