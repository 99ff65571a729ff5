"""The judgement of a command line, which a hook makes and a keeper acts on."""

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
