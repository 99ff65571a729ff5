"""How `prune` and `destroy` report on a slot."""

from treeward import text
from treeward.pool.release.prune import Outcome


def row(outcome: Outcome, tags: str = "") -> str:
    line = f"  {outcome.slot.name:<4}{text.size(outcome.size):>10}  {text.short_path(outcome.path)}{tags}"
    if not outcome.dropped:
        return line
    largest = sorted(outcome.dropped, key=lambda cache: -cache[1])
    caches = text.some([f"{path} ({text.size(size)})" for path, size in largest], 3)
    return f"{line}\n{'':18}caches, not rescued: {caches}"


def short_row(outcome: Outcome) -> str:
    return f"  {outcome.slot.name:<4}{text.short_path(outcome.path)}"


def total(outcomes: list[Outcome]) -> str:
    return text.size(sum(outcome.size for outcome in outcomes))


def as_json(outcome: Outcome, acted: bool) -> dict[str, object]:
    return {
        "name": outcome.slot.name,
        "path": outcome.path,
        "selected": not outcome.blocking,
        "done": acted and not outcome.blocking,
        "reasons": list(outcome.blocking.values()),
        "size": outcome.size,
        "not_rescued": [{"path": path, "size": size} for path, size in outcome.dropped],
    }
