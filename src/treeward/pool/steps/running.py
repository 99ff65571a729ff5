"""Bringing a slot's steps up to date. All of it runs under the slot's lock."""

import os
import time
from collections.abc import Callable, Sequence

from treeward import files, text
from treeward.config import Step
from treeward.pool import hooks, trash
from treeward.pool.ignored import seeding, sorting
from treeward.pool.ignored.caches import Caches, is_stamp, stamps_within
from treeward.pool.pool import SlotPool
from treeward.pool.record import Record
from treeward.pool.rescue.save import Rescuer
from treeward.pool.slot import RECORD, Slot
from treeward.pool.steps import changes, clearing, digests, patterns, submodules
from treeward.pool.steps.clearing import ignored_paths
from treeward.pool.steps.copies import Copies
from treeward.pool.steps.stamps import Stamp, Stamps
from treeward.vcs import trees
from treeward.vcs.protocol import Checkout, Inspection

# Is given the next step, the paths that will be cleared for it, and others that it may write in.
Saver = Callable[[Step, list[str], list[str]], None]


class Update:
    def __init__(
        self, pool: SlotPool, slot: Slot, checkout: Checkout, steps: list[Step], *, fresh: bool = False
    ) -> None:
        self._pool, self._slot, self._checkout, self._root = pool, slot, checkout, checkout.path
        self._steps = steps
        self._fresh = fresh
        self._stamps = Stamps(slot.directory, checkout.path)
        self._hook_mark = f"{slot.directory}/{RECORD}.hooked"
        self._reasons: dict[Step, str] = {}  # true until a step runs
        self._standing: list[Step] = []
        self._wrap: Callable[[str], str] = str
        self._save: Saver | None = None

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

    def run(self, record: Record, *, held: bool) -> bool:
        """Whether any was due. `held` says that the checkout has somebody's work in it."""
        self._stamps.keep_only(self._steps)
        if self.is_due() and not self._save:
            self._set_changes_aside(record)
        ran = False
        for step in self._steps:
            # With no outputs named, it may have written in those that an earlier step has just replaced.
            follows = "an earlier step ran" if ran and step.outputs is None else ""
            reason = self._why_due(step) or follows
            self._standing.append(step)
            if reason:
                self._reasons.clear()
                try:
                    self._renew(step, record, reason, held)
                except hooks.Failed:  # what it has left is no holder's either
                    self.accept_results()
                    raise
                self.accept_results()
                ran = True
            elif not self._stamps.has_listing(step):
                self._stamps.accept(step)
        return ran

    def run_for_holder(
        self,
        record: Record,
        wrap: Callable[[str], str] = str,
        save: Saver | None = None,
        again: Sequence[Step] = (),
    ) -> None:
        """In a slot that has a holder. `wrap` may change each command line. With `again`, only those run."""
        self._wrap, self._save = wrap, save
        own = sorting.holders_files(self._pool, self._slot, record, self._checkout)
        try:
            for step in again:
                self._renew(step, record, "the task has its own files again", held=True)
                self._stamps.accept(step)
            if not again:
                self.run(record, held=True)
        finally:
            inspection = self._checkout.inspect(exclusive=False)
            found = sorting.sort(self._pool, self._slot, record, self._checkout, inspection)
            sorting.remember_prepared(self._slot, self._root, found, own)

    def _set_changes_aside(self, record: Record) -> None:
        """The end of a lease does this too, but somebody may have been here since."""
        inspection = self._checkout.inspect(exclusive=False)
        written = changes.find(self._pool, self._slot, record, self._checkout, inspection).written
        rescuer = Rescuer(self._pool, self._slot, record, "a step")
        rescuer.rescue(self._checkout, sorting.repositories_in(self._root, written))
        rescuer.set_aside(written)

    def accept_hooks_changes(self) -> None:
        """Call when `post_create` has run."""
        before = list(map(self._stamps.get, self._standing))
        self.accept_results()
        if before != list(map(self._stamps.get, self._standing)):
            files.replace_file(self._hook_mark, b"")

    def needs_hook(self) -> bool:
        """Whether `post_create` writes in the steps' outputs, so that it must follow them."""
        return os.path.exists(self._hook_mark)

    def accept_results(self) -> None:
        """What a later step or a hook writes in a step's outputs is part of the set-up, and no damage."""
        for step in self._standing:
            self._stamps.accept(step)
        seeding.wait_for_tick(self._root)

    def _renew(self, step: Step, record: Record, reason: str, held: bool) -> None:
        root, shown = self._root, text.printable(step.run)
        standing = (each for each in self._standing if each != step)
        earlier = [path for each in standing for path in self._stamps.result_paths(each)]
        self._clear(step, record, earlier)
        before = self._checkout.inspect(exclusive=False)
        self._stamps.put(step, Stamp("", "", [], [], ignored_paths(before)))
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
                [self._wrap(step.run)],
                "prepare",
                self._slot,
                record,
                new=not record.ready,
                git_settings=settings,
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
            if clearing.is_all_its_own(root, outputs, ignored_paths(after), [*earlier, *record.seeds]):
                copies.keep(trees.outermost(outputs), replace=self._fresh)
        if settings and ".gitmodules" in step.inputs:
            inputs_now = "partial"  # matches no digest, so the next holder gets the whole step
        made = [path for path in made if path not in record.seeds]
        watched = self._to_watch(step, made, after)
        self._stamps.put(step, Stamp(inputs_now, "", watched, made if step.outputs is None else [], []))

    def _clear(self, step: Step, record: Record, earlier: list[str]) -> None:
        """Installers trust what they find, so a step starts from nothing."""
        root, stamp = self._root, self._stamps.get(step)
        ignored = ignored_paths(self._checkout.inspect(exclusive=False))
        own = clearing.own_paths(step, stamp, root, ignored, Caches(root, self._pool.config.caches, ignored))
        going = clearing.removable(root, own, ignored, earlier, list(record.seeds))
        if step.outputs != ():  # a stamp would tell a compiler that what we remove is still there
            stamps = [*filter(is_stamp, ignored), *stamps_within(root, ignored)]
            going = trees.outermost([*going, *(path for path in stamps if path not in record.seeds)])
        if self._save:
            self._save(step, going, list(trees.among(earlier, own)))
        elif not self._stamps.is_intact(step):
            rescuer = Rescuer(self._pool, self._slot, record, "a step")
            rescuer.rescue(self._checkout, sorting.repositories_in(root, going))
        if stamp and stamp.inputs:
            self._stamps.put(step, stamp._replace(result=""))
        trash.discard(self._pool, record, going)

    def _others(self, step: Step, inspection: Inspection) -> dict[str, str]:
        """A digest for each ignored path that is not among the step's outputs."""
        outputs = patterns.expand(self._root, step.outputs or ())
        paths = (path for path in ignored_paths(inspection) if not digests.is_scratch(path))
        return {
            path: digests.of_outputs(self._root, [path])
            for path in paths
            if not any(files.within(path, output) for output in outputs)
        }

    def _to_watch(self, step: Step, made: list[str], after: Inspection) -> list[str]:
        ignored = ignored_paths(after)
        if step.outputs is None:
            # A step that wrote nothing may have found its work done, in any of the caches.
            return made or self._caches([path for path in ignored if not digests.is_scratch(path)], ignored)
        if not patterns.expand(self._root, step.outputs):
            return made
        # Builds write in caches all day, but any other file that a holder changes leaves for the rescue.
        return sorted(set(made).difference(self._caches(made, ignored)))

    def _caches(self, paths: list[str], ignored: list[str]) -> list[str]:
        caches = Caches(self._root, self._pool.config.caches, ignored)
        return [path for path in paths if caches.includes(path)]
