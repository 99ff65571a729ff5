"""Bounds on the work that one command line may cause."""

from treeward.errors import TreewardError

MAX_CHARACTERS = 1_000_000
MAX_DEPTH = 40
MAX_STEPS = 100_000
CHARACTERS_PER_STEP = 20


class Budget:
    """Shared by the parser and the walk, so that payloads and loops cannot multiply the work."""

    def __init__(self) -> None:
        self.steps = 0
        self.depth = 0

    def spend(self, steps: int = 1, characters: int = 0) -> None:
        self.steps += steps + characters // CHARACTERS_PER_STEP
        if self.steps > MAX_STEPS:
            raise TreewardError("The command has too many parts to check. Split it up.")

    def __enter__(self) -> None:
        """Go one level deeper."""
        self.spend()
        if self.depth >= MAX_DEPTH:
            raise TreewardError(f"The command is nested more than {MAX_DEPTH} levels deep. Simplify it.")
        self.depth += 1

    def __exit__(self, *exception: object) -> None:
        self.depth -= 1
