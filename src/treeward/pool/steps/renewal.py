"""One run of one step, from when its old outputs have gone until it has a new stamp."""

import os
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from queue import SimpleQueue
from typing import NamedTuple

from treeward import text, threads
from treeward.config import Step
from treeward.pool import hooks
from treeward.pool.ignored.caches import Caches
from treeward.pool.pool import SlotPool
from treeward.pool.record import Record
from treeward.pool.slot import Slot
from treeward.pool.steps import clearing, digests, installers, patterns, submodules
from treeward.pool.steps.clearing import ignored_paths
from treeward.pool.steps.copies import Copies
from treeward.pool.steps.stamps import Stamp
from treeward.vcs import trees
from treeward.vcs.protocol import Checkout, Inspection

# husky's script writes the same hooks in every checkout, so they go with a copy of the packages.
_HOOKS = "/.husky/_/"


class Scene(NamedTuple):
    """What the steps that run together have in common."""

    pool: SlotPool
    slot: Slot
    record: Record
    checkout: Checkout
    before: Inspection
    steps: Sequence[Step]
    earlier: list[str]  # the results of the steps before these
    held: bool  # the checkout has somebody's work in it
    fresh: bool
    cores: AbstractContextManager[object]  # is held while a step runs or copies
    given_up: threading.Event


class Renewal:
    def __init__(self, scene: Scene, step: Step, line: str, reason: str) -> None:
        """`line` is the command as it is to run."""
        self.step = step
        self._scene, self._line, self._reason = scene, line, reason
        self._pool, self._root = scene.pool, scene.checkout.path
        self._shown = text.printable(step.run)
        self._inputs = digests.of_inputs(self._root, step)
        self._copies = Copies(scene.pool, scene.record, step, self._inputs)
        self._settings = submodules.holding_still(self._root, scene.before.changed) if scene.held else {}
        self._others_before = self._others(scene.before)
        self._is_fetched = False
        self.listed: digests.Listing = {}  # its outputs, if copying has shown all of them

    def obtain(self) -> None:
        """The slow part, which may run in a thread: get a copy of the outputs, or else run the command."""
        scene, copies = self._scene, self._copies
        if not scene.fresh:
            copies.take_turn(scene.given_up)
            if scene.held:  # what is made among somebody's work is not kept, so nobody should wait for it
                copies.end_turn()
        with scene.cores:
            self._is_fetched = not (scene.fresh or scene.given_up.is_set()) and copies.fetch()
            if not (self._is_fetched or scene.given_up.is_set()):
                self._run()

    def _run(self) -> None:
        scene, step, notify = self._scene, self.step, self._pool.notify
        if step.inputs and not patterns.expand(self._root, step.inputs):
            notify(f"This slot has none of the step's inputs: {text.some(step.inputs)}")
        notify(f"Preparing slot {scene.slot.name} ({self._reason}): {self._shown}")
        installers.outdate_builds(self._root, step)
        began, is_alone = time.monotonic(), len(scene.steps) == 1
        # Steps that run side by side would garble each other's progress bars.
        with nullcontext() if is_alone else tempfile.TemporaryFile() as log:
            try:
                hooks.run(
                    [self._line],
                    "prepare",
                    scene.slot,
                    scene.record,
                    new=not scene.record.ready,
                    git_settings=self._settings,
                    output=log.fileno() if log else 2,
                )
            except hooks.Failed as failure:
                raise hooks.Failed("prepare", step.run, failure.status) from None
            finally:
                if log and log.seek(0) == 0 and (said := os.fsdecode(log.read()).strip()):
                    notify(f"From {self._shown}:\n{said}")
        notify(f"Done in {time.monotonic() - began:.1f} s{'.' if is_alone else f': {self._shown}'}")

    def finish(self) -> Stamp:
        scene, step = self._scene, self.step
        if self._is_fetched:
            self.listed = self._copies.move_in()
            self._pool.notify(f"Copied the outputs of: {self._shown}")
            return Stamp(self._inputs, "", [], [], [], in_scratch=self._in_scratch())
        before, after = scene.before, scene.checkout.inspect(exclusive=False)
        made = [
            path for path, digest in self._others(after).items() if self._others_before.get(path) != digest
        ]
        stray = {*after.changed, *after.untracked}.difference(before.changed, before.untracked)
        if stray := set(filter(self._may_be_its_own, stray)):
            self._pool.notify(
                f"That step left files that will count as your work: {text.some(sorted(stray))}. "
                "Have git ignore them, or change the step."
            )
        inputs = digests.of_inputs(self._root, step)
        if self._copies.is_shared and not scene.held:
            self._share(after, [*sorted(stray), *made], has_same_inputs=inputs == self._inputs)
        if self._settings and ".gitmodules" in step.inputs:
            inputs = "partial"  # matches no digest, so the next holder gets the whole step
        made = [path for path in made if path not in scene.record.seeds]
        stamp = Stamp(inputs, "", self._to_watch(made, after), made if step.outputs is None else [], [])
        stamp = stamp._replace(in_scratch=self._in_scratch())
        if stamp.watched and step.outputs and installers.of(step).tool in installers.NODE:
            return stamp._replace(sources=digests.of_sources(self._root, stamp.watched, ignored_paths(after)))
        return stamp

    def close(self) -> None:
        self._copies.end_turn()

    def _in_scratch(self) -> list[str]:
        if self.listed:  # outputs that have a scratch folder are never listed
            return []
        return digests.left_in_scratch(self._root, patterns.expand(self._root, self.step.outputs or ()))

    def _share(self, after: Inspection, written: list[str], *, has_same_inputs: bool) -> None:
        """A copy stands in for the whole step, so the outputs must be all that it made."""
        scene, outputs = self._scene, patterns.expand(self._root, self.step.outputs or ())
        git_hooks = [path for path in written if _HOOKS in f"/{path}/"]
        if not outputs:  # as when bundler installs outside the checkout
            self._copies.give_up("it leaves no outputs in the checkout")
        elif others := [path for path in written if path not in git_hooks]:
            self._copies.give_up(f"it also writes {text.some(others)}")
        elif not has_same_inputs:
            self._copies.give_up("it changes its own inputs")
        elif not clearing.is_all_its_own(
            self._root, outputs, ignored_paths(after), [*scene.earlier, *scene.record.seeds]
        ):
            self._copies.give_up("its outputs have tracked files, seeds or another step's results in them")
        else:
            extras = [leaf for path in git_hooks for leaf in trees.leaves(self._root, path)]
            listed = self._copies.keep(trees.outermost(outputs), extras, replace=scene.fresh)
            self.listed = listed if len(scene.steps) == 1 else {}  # another step may yet write there

    def _may_be_its_own(self, path: str) -> bool:
        """Among steps that run side by side, a file is put down to those that run nearest to it."""
        folders = {installers.of(each).folder for each in self._scene.steps}
        around = folders.intersection(["", *trees.parents(path), path.rstrip("/")])
        return not around or installers.of(self.step).folder == max(around, key=len)

    def _others(self, inspection: Inspection) -> dict[str, str]:
        """A digest for each ignored path that is not among the outputs of the steps that are running."""
        outputs = patterns.expand(
            self._root, (path for each in self._scene.steps for path in each.outputs or ())
        )
        ignored = [path for path in ignored_paths(inspection) if not digests.is_scratch(path)]
        # An ignored folder may have outputs in it, as `.yarn` does.
        paths = clearing.removable(self._root, trees.outside(ignored, outputs), ignored, outputs, [])
        return {path: digests.of_outputs(self._root, [path]) for path in filter(self._may_be_its_own, paths)}

    def _to_watch(self, made: list[str], after: Inspection) -> list[str]:
        ignored, outputs = ignored_paths(after), self.step.outputs
        is_cache = Caches(self._root, self._pool.config.caches, ignored).includes
        if outputs is None:
            # A step that wrote nothing may have found its work done, in any of the caches.
            return made or [path for path in ignored if not digests.is_scratch(path) and is_cache(path)]
        if not patterns.expand(self._root, outputs):
            return made
        # Builds write in caches all day, but any other file that a holder changes leaves for the rescue.
        return sorted(path for path in made if not is_cache(path))


def as_obtained(renewals: list[Renewal]) -> Iterator[tuple[Renewal, Exception | None]]:
    if len(renewals) == 1:  # in this thread, so that an interruption ends its command
        renewals[0].obtain()
        yield renewals[0], None
        return
    done: SimpleQueue[tuple[Renewal, Exception | None]] = SimpleQueue()

    def obtain(renewal: Renewal) -> None:
        try:
            renewal.obtain()
        except Exception as error:
            done.put((renewal, error))
        else:
            done.put((renewal, None))

    for renewal in renewals:
        threads.Job(partial(obtain, renewal))
    for _ in renewals:
        yield done.get()
