"""Tags: words in the environment by which a run's processes are recognised after they lose their parents."""

from __future__ import annotations

from treeward.process import table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

VARIABLE = "TREEWARD_TAGS"  # colon-separated, outermost first, so that runs nest


def tagged(environment: Mapping[str, str], tag: str) -> dict[str, str]:
    """A copy of the environment with `tag` after the tags that it has."""
    if not tag or ":" in tag:
        raise ValueError(f"a tag is not empty and has no colon: {tag!r}")
    tags = _split(environment.get(VARIABLE))
    return {**environment, VARIABLE: ":".join(tags if tag in tags else [*tags, tag])}


def carries(pid: int, tag: str) -> bool:
    """Whether the process started with the tag. False if its environment cannot be read."""
    return tag in tags_of(pid)


def tags_of(pid: int) -> list[str]:
    return _split(table.variable(pid, VARIABLE))


def _split(value: str | None) -> list[str]:
    return [tag for tag in (value or "").split(":") if tag]
