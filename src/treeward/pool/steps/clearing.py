"""Which of a step's old outputs are removed. Only ignored files go, whatever `outputs` names."""

import os

from treeward import files
from treeward.config import Step
from treeward.pool.ignored.caches import Caches
from treeward.pool.steps import patterns
from treeward.pool.steps.stamps import Stamp
from treeward.vcs import trees
from treeward.vcs.protocol import Inspection


def ignored_paths(inspection: Inspection) -> list[str]:
    return [path.rstrip("/") for path in inspection.ignored]


def own_paths(step: Step, stamp: Stamp | None, root: str, ignored: list[str], caches: Caches) -> list[str]:
    """What the step replaces: its outputs or, if it names none, the caches among what it wrote."""
    if step.outputs is not None or stamp is None:
        return patterns.expand(root, step.outputs or ())
    made = stamp.made if stamp.inputs else [path for path in ignored if path not in stamp.before]
    present = (path for path in made if trees.exists(root, path))
    return [path for path in present if caches.includes(path)]


def removable(
    root: str, outputs: list[str], ignored: list[str], earlier: list[str], seeds: list[str]
) -> list[str]:
    """The ignored parts of `outputs`, less the seeds and the results of `earlier` steps."""
    listed, named = set(ignored), set(outputs)
    found = [path for path in outputs if not listed.isdisjoint(trees.parents(path))]
    found += (path for path in ignored if not named.isdisjoint([path, *trees.parents(path)]))
    staying = {*earlier, *seeds}
    leading = {parent for path in staying for parent in trees.parents(path)}
    going, pending = [], trees.outermost(found)
    while pending:
        path = pending.pop()
        if path in staying or not trees.exists(root, path):
            continue
        if path in leading and files.is_directory(f"{root}/{path}"):
            pending += (f"{path}/{name}" for name in os.listdir(f"{root}/{path}"))
        else:
            going.append(path)
    return sorted(going)


def is_all_its_own(root: str, outputs: list[str], ignored: list[str], others: list[str]) -> bool:
    """Whether there are outputs, all of them ignored, and none of them holds any of `others`."""
    listed = set(ignored)

    def is_ignored(path: str) -> bool:
        if not listed.isdisjoint([path, *trees.parents(path)]):
            return True
        inner = (f"{path}/{name}" for name in files.names_in(f"{root}/{path}"))
        return files.is_directory(f"{root}/{path}") and all(map(is_ignored, inner))

    shared = any(files.within(other, path) for path in outputs for other in others)
    return bool(outputs) and not shared and all(map(is_ignored, outputs))
