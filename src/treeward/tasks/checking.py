"""A task's ignored files while a landing's steps and checks run. Afterwards it has its own again.

What is saved meanwhile lies in two rescues. Their ids follow from the landing's, so that a repair finds them.
"""

from collections.abc import Callable

from treeward import text
from treeward.config import Step
from treeward.errors import TreewardError
from treeward.pool import hooks, trash
from treeward.pool.ignored import seeding, sorting
from treeward.pool.ignored.caches import Caches
from treeward.pool.rescue import originals, times
from treeward.pool.rescue.originals import Originals
from treeward.pool.rescue.save import Rescuer
from treeward.pool.rescue.store import Entry
from treeward.pool.steps.running import Update
from treeward.pool.steps.stamps import Stamps
from treeward.vcs import trees
from treeward.vcs.protocol import Checkout


class Checking:
    def __init__(self, rescuer: Rescuer, checkout: Checkout, landing_id: str) -> None:
        self._rescuer, self._checkout, self._root = rescuer, checkout, checkout.path
        self._pool, self._slot = rescuer.pool, rescuer.slot
        self._copies = Entry(f"{self._pool.rescues}/{landing_id}-copies")
        self._outputs = Entry(f"{self._pool.rescues}/{landing_id}-outputs")  # moved out of the steps' way
        self._originals: Originals | None = None  # only in the command that runs the checks
        self._has_changed_outputs = False
        self.changed_outputs: list[str] = []  # the checks run without these
        self._prepared: list[str] = []
        self._seeds: list[str] = []
        self._unsaved: list[Step] = []  # have run, and their results may be anywhere

    def begin(self, *, with_hooks_files: bool = True) -> None:
        record, seen = self._rescuer.record, self._checkout.inspect(exclusive=False)
        found = sorting.sort_fully(self._pool, self._slot, record, self._checkout, seen)
        self._has_changed_outputs = bool(found.installed or found.uninstalled)
        self._originals = Originals(self._rescuer, self._checkout, self._copies.files, "the checks")
        # Changed outputs make their step due, and then they are moved.
        own = set(found.holders).difference(found.installed, found.untrusted)
        self._prepared = found.prepared if with_hooks_files else []
        self._seeds = sorted(
            set(found.disposable)
            .intersection(record.seeds)
            .difference(trees.among(record.seeds, found.caches))
        )
        self._copy(trees.outermost([*own, *self._prepared, *self._seeds]))
        self.changed_outputs = list(found.installed)

    def _copy(self, paths: list[str]) -> None:
        if paths and self._originals:
            self._originals.note(paths)
            originals.copy_into(self._copies, self._rescuer, paths)

    def run_steps(self, wrap: Callable[[str], str] = str, again: list[Step] | None = None) -> None:
        update = Update(self._pool, self._slot, self._checkout, hooks.steps(self._pool))
        if again or update.is_due():
            update.run_for_holder(self._rescuer.record, wrap, self._save, again or ())
            if not again and update.needs_hook():
                self._run_post_create(wrap)

    def _run_post_create(self, wrap: Callable[[str], str]) -> None:
        for line in hooks.commands(self._pool, "post_create"):
            try:
                hooks.run([wrap(line)], "post_create", self._slot, self._rescuer.record, new=True)
            except hooks.Failed as failure:
                raise hooks.Failed("post_create", line, failure.status) from None
            if self._originals:
                self._originals.put_back()

    def _save(self, step: Step, going: list[str], staying: list[str]) -> None:
        moved = self._outputs.read().paths if self._outputs.exists() else []
        going, staying = (trees.outside(each, moved) for each in (going, staying))
        self._copy(staying)
        if not step.outputs:
            self._unsaved.append(step)
        if step.outputs or going:
            self._rescuer.name_in(self._outputs, [])
            Stamps(self._outputs.directory, self._root).take(Stamps(self._slot.directory, self._root), step)
        # A stamp that has been copied is put back with the output that it vouches for.
        copied = self._copies.read().paths if self._copies.exists() else []
        self._rescuer.move_to(self._outputs, trees.outside(going, copied))

    def conclude(self, *, landed: bool) -> dict[str, list[int]]:
        """Call once the checks have ended, and the checkout is at the commit that it will stay at.

        Returns new signatures for the seeds, which are as they were.
        """
        seeds = {}
        if self._outputs.exists():
            # The packages of what has landed are the better ones, unless the holder had changed its own.
            if not landed or self._has_changed_outputs or not self._originals:
                self._give_outputs_back()
            elif repositories := sorting.repositories_in(self._outputs.files, self._outputs.read().paths):
                self._pool.notify(
                    f"Rescued {text.some(repositories)}: treeward rescue show {self._outputs.id}"
                )
            else:
                self._outputs.delete()
        if self._originals:
            self._originals.quiet = landed
            self._originals.put_back()
            sorting.renew_signatures(self._slot, self._root, self._originals.as_noted(self._prepared))
            seeds = seeding.signatures(self._root, self._originals.as_noted(self._seeds))
            self._copies.delete()
        else:
            originals.recover(self._copies, self._rescuer)
        self._originals = None
        return seeds

    def _give_outputs_back(self) -> None:
        paths = [path for path in self._outputs.read().paths if trees.exists(self._outputs.files, path)]
        if self._originals:
            trash.discard(self._pool, self._rescuer.record, paths)
        else:  # the holder may have worked there since the crash
            self._rescuer.set_aside(paths)
        saved, stamps = (Stamps(each.directory, self._root) for each in (self._outputs, self._slot))
        for step in self._pool.config.steps:
            stamps.take(saved, step)
        if not self._outputs.put_back(self._root):
            self._pool.notify(f"Some of the task's files stay saved: treeward rescue show {self._outputs.id}")
            return
        self._outputs.delete()
        # The checks may have compiled what was generated for the base, such as a header.
        caches = Caches(self._root, self._pool.config.caches, paths)
        if generated := [path for path in paths if not caches.includes(path)]:
            intact = list(filter(stamps.is_intact, self._pool.config.steps))
            times.renew(self._root, times.of_files(self._root, generated), [])
            for step in intact:
                stamps.accept(step)

    def run_steps_again(self) -> None:
        """After a landing that has failed, for the steps that do not say what they make."""
        if again := self._unsaved:
            self._unsaved = []
            try:
                self._rescuer.record = self._slot.require()
                self.begin(with_hooks_files=False)  # which these steps are to make again
                self.run_steps(again=again)
            except TreewardError as error:
                self._pool.notify(f"The task's worktree is not fully set up: {error}")
            finally:
                record = self._rescuer.record
                self._slot.write(record._replace(seeds=record.seeds | self.conclude(landed=False)))
