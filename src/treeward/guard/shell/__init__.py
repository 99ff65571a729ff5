"""What a shell command would do, judged without running it. The parser loads on the first call."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

READS = "reads"
WRITES = "writes"
UNKNOWN = "unknown"


class Classification:
    """The judgement of one command line.

    `effect` is WRITES if any part writes, else UNKNOWN if any part cannot be judged, else READS.
    `culprit` is the part at fault as it was typed, and `reason` says why. Both are empty for a reader.
    `targets` are the absolute paths that the command is seen to change. Their symlinks are not resolved.
    `controls` holds the arguments of each call of treeward itself, with None for a computed word.
    `removals` are the absolute paths, or globs, that it removes or moves with all that lies below them.
    `acts` are what it does to things that agents share, as the package of that name describes.
    """

    __slots__ = ("acts", "controls", "culprit", "effect", "reason", "removals", "targets")

    def __init__(
        self,
        effect: str,
        culprit: str = "",
        reason: str = "",
        targets: tuple[str, ...] = (),
        controls: tuple[list[str | None], ...] = (),
        removals: tuple[str, ...] = (),
        acts: "tuple[list[Any], ...]" = (),
    ) -> None:
        self.effect = effect
        self.culprit = culprit
        self.reason = reason
        self.targets = targets
        self.controls = controls
        self.removals = removals
        self.acts = acts

    def fields(self) -> tuple[object, ...]:
        """The constructor's arguments, which is how a hook sends this to the keeper."""
        return self.effect, self.culprit, self.reason, self.targets, self.controls, self.removals, self.acts

    def __repr__(self) -> str:
        return f"Classification{self.fields()!r}"


def classify(command: str, cwd: str) -> Classification:
    """Judge `command` as bash or zsh would run it in `cwd`.

    Raises TreewardError for input past the size or nesting limits.
    """
    from treeward.guard.shell.effects.walk import walk

    shell = walk(command, cwd)
    found = shell.findings
    controls = tuple(map(list, shell.controls))
    targets, removals = tuple(found.targets), tuple(found.removals)
    return Classification(
        found.effect, found.culprit, found.reason, targets, controls, removals, tuple(found.acts)
    )


def classify_in(command: str, cwd: str) -> Classification:
    """For a shell that may have moved to another worktree: any command but a reader also writes to `cwd`."""
    from shlex import quote  # loads `re`, which `classify` does without

    return classify(f"cd {quote(cwd)}\n{command}", cwd)
