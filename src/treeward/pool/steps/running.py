"""Bringing a slot's steps up to date. All of it runs under the slot's lock."""

import os
import time
from collections.abc import Callable

from treeward import files, text
from treeward.config import Step
from treeward.pool import hooks
from treeward.pool.ignored import seeding, sorting
from treeward.pool.ignored.caches import Caches
from treeward.pool.pool import SlotPool
from treeward.pool.record import Record
from treeward.pool.slot import Slot
from treeward.pool.steps import clearing, digests, patterns, submodules
from treeward.pool.steps.stamps import Stamp, Stamps
from treeward.vcs import trees
from treeward.vcs.protocol import Checkout, Inspection


def update_leased(
    pool: SlotPool, slot: Slot, record: Record, wrap: Callable[[str], str] = str, *, only_first: bool = False
) -> None:
    """Run the steps that are due in a slot that has a holder. `wrap` may change each command line.

    With `only_first`, they run only if that replaces nothing that the holder has installed.
    """
    checkout = pool.repository.checkout(record.path, record.worktree_id)
    update = Update(pool, slot, checkout, hooks.steps(pool))
    if (only_first and not update.is_first_set_up()) or not update.is_due():
        return
    holders_own = sorting.ignored_work(pool, slot, record, checkout)
    update.run(record, held=True, wrap=wrap)
    found = sorting.sort(pool, slot, record, checkout, checkout.inspect(exclusive=False))
    sorting.remember_prepared(slot, record.path, found, holders_own)


class Update:
    def __init__(
        self, pool: SlotPool, slot: Slot, checkout: Checkout, steps: list[Step], *, fresh: bool = False
    ) -> None:
        self._pool, self._slot, self._checkout, self._root = pool, slot, checkout, checkout.path
        self._steps = steps
        self._fresh = fresh
        self._stamps = Stamps(slot, checkout.path)
        self._reasons: dict[Step, str] = {}  # true until a step runs
        self._standing: list[Step] = []

    def is_due(self) -> bool:
        return any(map(self._why_due, self._steps))

    def is_first_set_up(self) -> bool:
        """Whether some steps have never run here and have no outputs to replace, and no other is due."""
        new = [step for step in self._steps if not self._stamps.get(step)]
        if not new or any(map(self._stamps.result_paths, new)):
            return False
        return new == list(filter(self._why_due, self._steps))

    def _why_due(self, step: Step) -> str:
        if step not in self._reasons:
            self._reasons[step] = "a fresh slot was asked for" if self._fresh else self._stamps.why_due(step)
        return self._reasons[step]

    def run(self, record: Record, *, held: bool, wrap: Callable[[str], str] = str) -> bool:
        """Whether any was due. `held` says that the checkout has somebody's work in it."""
        self._stamps.keep_only(self._steps)
        ran = False
        for step in self._steps:
            # With no outputs named, it may have written in those that an earlier step has just replaced.
            follows = "an earlier step ran" if ran and step.outputs is None else ""
            if reason := self._why_due(step) or follows:
                self._reasons.clear()
                self._renew(step, record, reason, held, wrap)
                self._standing.append(step)
                self.accept_results()
                ran = True
            else:
                self._standing.append(step)
        return ran

    def accept_results(self) -> None:
        """What a later step or a hook writes in a step's outputs is part of the set-up, and no damage."""
        for step in self._standing:
            if stamp := self._stamps.get(step):
                self._stamps.put(step, stamp._replace(result=self._stamps.result_now(step)))
        # This waits for the filesystem's clock to tick, so that a holder's first write changes a time.
        os.utime(self._root)
        seeding.signatures(self._root, ["."])

    def _renew(self, step: Step, record: Record, reason: str, held: bool, wrap: Callable[[str], str]) -> None:
        from treeward.pool.steps.copies import Copies

        root, shown = self._root, text.printable(step.run)
        earlier = [path for each in self._standing for path in self._stamps.result_paths(each)]
        self._clear(step, record, earlier, held)
        before = self._checkout.inspect(exclusive=False)
        self._stamps.put(step, Stamp("", "", [], [], _ignored(before)))
        inputs = digests.of_inputs(root, step)
        copies = Copies(self._pool, record, step, inputs)
        if not self._fresh and copies.give():
            self._pool.notify(f"Cloned the outputs of: {shown}")
            self._stamps.put(step, Stamp(inputs, "", [], [], []))
            return
        others = self._others(step, before)
        if step.inputs and not patterns.expand(root, step.inputs):
            self._pool.notify(f"This slot has none of the step's inputs: {text.some(step.inputs)}")
        self._pool.notify(f"Preparing slot {self._slot.name} ({reason}): {shown}")
        began = time.monotonic()
        settings = submodules.holding_still(root, before.changed) if held else {}
        try:
            hooks.run(
                [wrap(step.run)], "prepare", self._slot, record, new=not record.ready, git_settings=settings
            )
        except hooks.Failed as failure:
            raise hooks.Failed("prepare", step.run, failure.status) from None
        self._pool.notify(f"Done in {time.monotonic() - began:.1f} s.")
        after = self._checkout.inspect(exclusive=False)
        made = [path for path, digest in self._others(step, after).items() if others.get(path) != digest]
        stray = sorted({*after.changed, *after.untracked}.difference(before.changed, before.untracked))
        if stray:
            self._pool.notify(
                f"That step left files that will count as your work: {text.some(stray)}. "
                "Have git ignore them, or change the step."
            )
        inputs_now = digests.of_inputs(root, step)
        # A clone stands in for the whole step, so the outputs must be all that it made.
        if not (held or made or stray) and inputs_now == inputs:
            outputs = patterns.expand(root, step.outputs or ())
            if clearing.is_all_its_own(root, outputs, _ignored(after), [*earlier, *record.seeds]):
                copies.keep(trees.outermost(outputs), replace=self._fresh)
        if settings and ".gitmodules" in step.inputs:
            inputs_now = "partial"  # matches no digest, so the next holder gets the whole step
        made = [path for path in made if path not in record.seeds]
        watched = self._to_watch(step, made, after)
        self._stamps.put(step, Stamp(inputs_now, "", watched, made if step.outputs is None else [], []))

    def _clear(self, step: Step, record: Record, earlier: list[str], held: bool) -> None:
        """Installers trust what they find, so a step starts from nothing."""
        stamp, ignored = self._stamps.get(step), _ignored(self._checkout.inspect(exclusive=False))
        if step.outputs is not None:
            own = patterns.expand(self._root, step.outputs)
        elif stamp:
            own = stamp.made if stamp.inputs else [path for path in ignored if path not in stamp.before]
            own = self._caches([path for path in own if trees.exists(self._root, path)], ignored)
        else:
            own = []
        going = clearing.removable(self._root, own, ignored, earlier, list(record.seeds))
        if not (stamp and stamp.result == self._stamps.result_now(step)):
            clearing.save_repositories(self._pool, self._slot, record, self._checkout, going, held=held)
        if stamp and stamp.inputs:
            self._stamps.put(step, stamp._replace(result=""))
        clearing.remove(self._pool, record, going)

    def _others(self, step: Step, inspection: Inspection) -> dict[str, str]:
        """A digest for each ignored path that is not among the step's outputs."""
        outputs = patterns.expand(self._root, step.outputs or ())
        paths = (path for path in _ignored(inspection) if not digests.is_scratch(path))
        return {
            path: digests.of_outputs(self._root, [path])
            for path in paths
            if not any(files.within(path, output) for output in outputs)
        }

    def _to_watch(self, step: Step, made: list[str], after: Inspection) -> list[str]:
        ignored = _ignored(after)
        if step.outputs is None:
            # A step that wrote nothing may have found its work done, in any of the caches.
            return made or self._caches([path for path in ignored if not digests.is_scratch(path)], ignored)
        if not patterns.expand(self._root, step.outputs):
            return made
        # Builds write in caches all day, but any other file that a holder changes leaves for the rescue.
        return sorted(set(made).difference(self._caches(made, ignored)))

    def _caches(self, paths: list[str], ignored: list[str]) -> list[str]:
        caches = Caches(self._root, self._pool.config.caches, ignored)
        return [path for path in paths if caches.is_inside_one(path) or caches.is_cache(path)]


def _ignored(inspection: Inspection) -> list[str]:
    return [path.rstrip("/") for path in inspection.ignored]
