"""What a shell command would do, judged without running it. The parser loads on the first call."""

from treeward.guard.shell.classification import READS, UNKNOWN, WRITES, Classification

__all__ = ["READS", "UNKNOWN", "WRITES", "Classification", "classify", "classify_in"]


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
    quoted = cwd.replace("'", "'\\''")  # `shlex` would add 0.2 ms to every hook
    return classify(f"cd '{quoted}'\n{command}", cwd)
