"""Bringing a slot's steps up to date. All of it runs under the slot's lock."""

import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby

from treeward import files, text
from treeward.config import Step
from treeward.pool import hooks, trash
from treeward.pool.ignored import seeding, sorting
from treeward.pool.ignored.caches import Caches, is_stamp, stamps_within
from treeward.pool.pool import SlotPool
from treeward.pool.record import Record
from treeward.pool.rescue.save import Rescuer
from treeward.pool.slot import RECORD, Slot
from treeward.pool.steps import changes, clearing, digests, installers
from treeward.pool.steps.clearing import ignored_paths
from treeward.pool.steps.stamps import TAKEN_APART, Stamp, Stamps
from treeward.vcs import trees
from treeward.vcs.protocol import Checkout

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
        new = [step for step in self._steps if not self._stamps.get(step) and self._why_due(step)]
        if not new or any(map(self._stamps.result_paths, new)):
            return False
        return new == list(filter(self._why_due, self._steps))

    def _why_due(self, step: Step) -> str:
        if step not in self._reasons:
            self._reasons[step] = "a fresh slot was asked for" if self._fresh else self._stamps.why_due(step)
            self._reasons[step] = self._reasons[step] or self._why_rebuilt(step)
        return self._reasons[step]

    def _why_rebuilt(self, step: Step) -> str:
        """An install script that builds the project would otherwise leave tests an old build."""
        if not ((stamp := self._stamps.get(step)) and stamp.sources):
            return ""
        ignored = ignored_paths(self._checkout.inspect(exclusive=False))
        if stamp.sources == digests.of_sources(self._root, stamp.watched, ignored):
            return ""
        return f"it builds {text.some(stamp.watched, 2)}, whose sources have changed"

    def run(self, record: Record, *, held: bool) -> bool:
        """Whether any was due. `held` says that the checkout has somebody's work in it."""
        self._stamps.keep_only(self._steps)
        if self.is_due() and not self._save:
            self._set_changes_aside(record)
        ran = False
        for group in _groups(list(filter(self._is_wanted, self._steps))):
            # With no outputs named, it may have written in those that an earlier step has just replaced.
            follows = "an earlier step ran" if ran and group[0].outputs is None else ""
            due = {step: reason for step in group if (reason := self._why_due(step) or follows)}
            self._standing += group
            for step in group:
                if step not in due and not self._stamps.has_listing(step):
                    self._stamps.accept(step)
            if due:
                self._reasons.clear()
                try:
                    listed = self._renew(due, record, held=held)
                except hooks.Failed:  # what it has left is no holder's either
                    self.accept_results()
                    raise
                self.accept_results(listed)
                ran = True
        self._stamps.note_changed([])
        return ran

    def _is_wanted(self, step: Step) -> bool:
        if is_absent := installers.is_absent(self._root, step):
            self._pool.notify(
                f"Passing over {text.printable(step.run)}: this checkout has none of its inputs. "
                "If the project has moved, `treeward init` prints its new step."
            )
        return not is_absent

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
                self._renew({step: "the task has its own files again"}, record, held=True)
                self._stamps.accept(step)
            if not again:
                self.run(record, held=True)
        finally:
            inspection = self._checkout.inspect(exclusive=False)
            found = sorting.sort(self._pool, self._slot, record, self._checkout, inspection)
            sorting.remember_prepared(self._slot, self._root, found, own)

    def _set_changes_aside(self, record: Record) -> None:
        """The end of a lease does this too, but somebody may have been here since."""
        if not any(map(self._stamps.result_paths, self._pool.config.steps)):
            return
        inspection = self._checkout.inspect(exclusive=False)
        written = changes.find(self._pool, self._slot, record, self._checkout, inspection).written
        for step in self._steps:
            if (
                (stamp := self._stamps.get(step))
                and stamp.inputs
                and any(trees.among(written, self._stamps.result_paths(step)))
            ):
                self._stamps.put(step, stamp._replace(inputs=TAKEN_APART))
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

    def accept_results(self, listed: Mapping[Step, digests.Listing] = {}) -> None:
        """What a later step or a hook writes in a step's outputs is part of the set-up, and no damage."""
        for step in self._standing:
            self._stamps.accept(step, listed.get(step))
        seeding.wait_for_tick(self._root)

    def _renew(self, due: dict[Step, str], record: Record, *, held: bool) -> dict[Step, digests.Listing]:
        """`due` has the steps that may run together, each with its reason.

        It gives the listing of each one's outputs, if copying has shown them all.
        """
        from treeward.pool.steps.renewal import Renewal, Scene, as_obtained  # mostly, no step is due

        standing = (each for each in self._standing if each not in due)
        earlier = [path for each in standing for path in self._stamps.result_paths(each)]
        before = self._checkout.inspect(exclusive=False)
        cleared = [self._clear(step, record, earlier, ignored_paths(before), held=held) for step in due]
        if any(cleared):
            before = self._checkout.inspect(exclusive=False)
        cores, given_up = threading.Semaphore(max(2, os.cpu_count() or 2)), threading.Event()
        scene = Scene(
            self._pool,
            self._slot,
            record,
            self._checkout,
            before,
            list(due),
            earlier,
            held,
            self._fresh,
            cores,
            given_up,
        )
        for step in due:
            self._stamps.put(step, Stamp("", "", [], [], ignored_paths(before)))
        renewals = [Renewal(scene, step, self._wrap(step.run), reason) for step, reason in due.items()]
        failures = []
        try:
            # Each is finished as soon as it can be, since another slot may be waiting for its copy.
            for renewal, failure in as_obtained(renewals):
                if failure:
                    failures.append(failure)
                else:
                    self._stamps.put(renewal.step, renewal.finish())
                renewal.close()
        finally:
            given_up.set()
            for renewal in renewals:
                renewal.close()
        if failures:
            raise failures[0]
        listed = {renewal.step: renewal.listed for renewal in renewals}
        return listed if all(listed.values()) else {}

    def _clear(
        self, step: Step, record: Record, earlier: list[str], ignored: list[str], *, held: bool
    ) -> bool:
        """Installers trust what they find, so a step starts from nothing. Whether anything has gone."""
        root, stamp = self._root, self._stamps.get(step)
        ignored = [path for path in ignored if trees.exists(root, path)]
        caches = Caches(root, self._pool.config.caches, ignored)
        own = clearing.own_paths(step, stamp, root, ignored, caches)
        stale = [*own, *installers.old_builds(root, step)]
        if stamp and stamp.sources and not held:  # or a script's build would keep an earlier task's modules
            stale += filter(caches.is_output, stamp.watched)
        going = clearing.removable(root, stale, ignored, earlier, list(record.seeds))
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
        return bool(going)


def _groups(steps: list[Step]) -> Iterator[list[Step]]:
    for parallel, neighbours in groupby(steps, key=lambda step: bool(step.parallel)):
        group = list(neighbours)
        yield from [group] if parallel else ([step] for step in group)
