"""One row of the process table."""

SHELLS = ("sh", "bash", "dash", "zsh", "fish", "ksh", "csh", "tcsh", "nu")  # their processes' names


class Process:
    """A process as it was when read. `pid` and `start` together name it; `pid` alone does not."""

    # A plain class, because typing or dataclasses would slow a bare `reap`.
    __slots__ = ("group", "name", "parent", "pid", "session", "start", "terminal")

    def __init__(
        self, pid: int, start: int, parent: int, group: int, session: int, terminal: int, name: str
    ) -> None:
        self.pid = pid
        self.start = start
        self.parent = parent
        self.group = group
        self.session = session
        self.terminal = terminal  # the controlling terminal's device number, or 0
        self.name = name

    @classmethod
    def named(cls, pid: int, start: int) -> "Process":
        """A process of which only the identity is known. It equals the full entry."""
        return cls(pid, start, 0, 0, 0, 0, "unknown")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Process) and (self.pid, self.start) == (other.pid, other.start)

    def __hash__(self) -> int:
        return hash((self.pid, self.start))

    def __str__(self) -> str:
        return f"{self.name} ({self.pid})"

    def __repr__(self) -> str:
        return f"<Process {self}>"
