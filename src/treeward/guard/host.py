"""What the guard must be told about a host."""


class Host:
    """`implement` and `grant` are what the user types to get each, and appear in messages.

    `own_files` are glob patterns for the host's plan and memory files, which are writable in every state.
    They are matched against resolved paths, and `*` crosses directories.
    """

    __slots__ = ("grant", "implement", "name", "own_files")

    def __init__(self, name: str, *, implement: str, grant: str, own_files: tuple[str, ...] = ()) -> None:
        self.name = name
        self.implement = implement
        self.grant = grant
        self.own_files = own_files
