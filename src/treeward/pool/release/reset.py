"""Resetting a slot's checkout, once its work has been saved.

This runs under the slot's lock, and writes its intent in the record before it touches anything.
"""

import json
import os

from treeward import files, mounts, text
from treeward.errors import TreewardError, VcsError
from treeward.pool import advice, trash
from treeward.pool.environment import outside
from treeward.pool.ignored import compiled, seeding, sorting
from treeward.pool.ignored.sorting import Ignored
from treeward.pool.record import Intent, Stage
from treeward.pool.release import start_directories
from treeward.pool.rescue import store
from treeward.pool.rescue.save import Rescuer, worth_saving
from treeward.pool.rescue.store import Entry
from treeward.vcs import markers, tidying, trees
from treeward.vcs.protocol import Checkout, Inspection, Salvage, Unsuitable

_SWEEPS = 8


class Reset(Rescuer):
    def run(
        self,
        checkout: Checkout,
        inspection: Inspection,
        target: str,
        *,
        in_place: bool = False,
        found: Ignored | None = None,
        quiet: bool = False,
    ) -> None:
        """Leave the checkout clean at `target`. The caller then writes the record without its intent.

        `in_place` is for a slot that stays at its own HEAD. `found` saves sorting the ignored files again.
        `quiet` says that nobody is in the slot, so that only the files which the reset changes need checking.
        """
        before = self.record
        salvage = checkout.plan(inspection, target, inspection.head if in_place else before.base_commit)
        found = found or self.sort_ignored(checkout, inspection)
        self.ignored_work += found.work
        salvage = salvage._replace(paths=trees.outermost([*salvage.paths, *found.work]))
        if before.intent:
            salvage = self._without_our_own_changes(checkout, inspection, salvage, before.intent)
        if found.undone or (inspection.leftovers and self.pool.config.has_hook("post_create")):
            self.record = self.record._replace(ready=False)
        # A parked task's rescue is dropped when it comes back, so that is no lasting home for commits.
        safe = [before.base_commit, "" if in_place else target, *(() if self.parks else salvage.commits)]
        leaving = worth_saving(salvage) or found.output or found.disposable or inspection.leftovers
        untouched = not (self.parks or leaving)
        if inspection.pristine and inspection.head == target and untouched:
            checkout.keep_commits(inspection, safe)
            checkout.reset(inspection, salvage, target)
        else:
            mounts.require_none(before.path, [*found.disposable, *_mounts_in_reach(checkout, inspection)])
            checkout.keep_commits(inspection, safe)
            built = compiled.among(before.path, found.caches)
            changing = self._changing(inspection, salvage, found, target) if built else set()
            foreign = self.save(checkout, inspection, salvage, found)
            self.intend(Stage.RESETTING, commit=target)
            self.leave_behind(foreign)
            self.set_aside(found.output)
            if before.seeds.keys() - found.disposable:
                seeding.note_edits(self.slot)
            trees.remove_files(before.path, found.disposable)
            trees.remove_empty_parents(before.path, salvage.paths)
            try:
                after = checkout.reset(inspection, salvage, target)
            except VcsError as error:
                self.announce()
                raise VcsError(
                    f"{error}\nAll work is saved. The next pool command tries the reset again."
                ) from None
            # A step writes its outputs again with whatever times it likes.
            if stale := built if found.installed else compiled.stale(before.path, built, changing):
                trees.remove_files(before.path, stale)
                self.record, after = self.record._replace(ready=False), None  # a hook may have built them
            self.record = self.record._replace(seeds={})
            self._verify(checkout, target, after if quiet and not before.intent else None)
        if tidying.has_lost_set_up(before.path, markers.private_directory(before.path)):
            self.record = self.record._replace(ready=False)
        if before.lease:
            outside.remove(self.slot.directory, before.worktree_id, warm_too=False)
        start_directories.keep(before.path)
        self.record = self.record._replace(seeds={}, start=before.start if in_place else target)
        self.announce()

    def _changing(self, inspection: Inspection, salvage: Salvage, found: Ignored, target: str) -> set[str]:
        """The files that the reset is going to write or take away."""
        leaving = trees.walk(self.record.path, [*salvage.paths, *found.output], files_only=True)
        moves = inspection.head not in ("", target)
        committed = self.pool.branches.differing(inspection.head, target) if moves else []
        return {*inspection.changed, *committed, *(path for path, _ in leaving)}

    def drop_caches(self, checkout: Checkout) -> None:
        """After a reset, leave nothing but tracked files. Raises Unsuitable if something there must stay."""
        self.record = self.slot.write(self.record._replace(intent=None))
        inspection = checkout.inspect(exclusive=True)
        found = sorting.without_caches(checkout.path, self.sort_ignored(checkout, inspection))
        going = [*found.caches, *found.prepared]
        for needed, user in checkout.dependents().items():
            if any(files.within(needed, path) for path in going):
                raise Unsuitable(f"{user} needs {text.printable(needed)}")
        mounts.require_none(checkout.path, going)
        self.record = self.slot.write(self.record._replace(ready=False))
        if found.work:
            self.entry = store.new_entry(self.pool.rescues)
            self.rescue(checkout, found.work)
        self.set_aside(found.output)
        try:
            trash.discard(self.pool, self.record, going)
        except PermissionError as error:
            path = os.path.relpath(error.filename, checkout.path)
            raise Unsuitable(f"{text.printable(path)} is not yours to delete") from None
        outside.remove(self.slot.directory, self.record.worktree_id)

    def _verify(self, checkout: Checkout, target: str, known: Inspection | None) -> None:
        inspection = known or checkout.inspect(exclusive=True)
        for _ in range(_SWEEPS):
            # The ignore rules that hid a file, or the manifest that made it a cache, may just have gone.
            found = self.carried(
                sorting.sort(self.pool, self.slot, self.record, checkout, inspection, deep=False)
            )
            trees.remove_files(checkout.path, found.disposable)
            self.set_aside(found.output)
            if not (inspection.untracked or found.work):
                break
            self.ignored_work += found.work
            self.add(checkout, inspection, trees.outermost([*checkout.loose_paths(inspection), *found.work]))
            inspection = checkout.inspect(exclusive=True)
        if not inspection.pristine or inspection.head != target:
            # Trying again would change nothing, so the next command must not.
            # A task's work has left the slot by now, and it must not go on there without that.
            lease = None if self.record.lease and self.record.lease.task else self.record.lease
            self.record = self.slot.write(self.record._replace(intent=None, lease=lease))
            self.announce()
            dirty = text.some([*inspection.changed, *inspection.untracked]) or "HEAD"
            destroy = text.command(*advice.destroy_command(self.record))
            raise TreewardError(
                f"slot {self.slot.name} is still not clean after its reset: {dirty}. Something is writing "
                "there, or the files' line endings or filters do not match what is committed. "
                f"To rescue what is there and remove the slot: {destroy}"
            )

    def _without_our_own_changes(
        self, checkout: Checkout, inspection: Inspection, salvage: Salvage, interrupted: Intent
    ) -> Salvage:
        """An interrupted reset leaves changes that look like work. Leave those out of the rescue."""
        leaves = [leaf for path in salvage.paths for leaf in trees.leaves(checkout.path, path)]
        ours = checkout.committed_among(leaves, [c for c in (inspection.head, interrupted.commit) if c])
        earlier = Entry(f"{self.pool.rescues}/{interrupted.rescue}")
        saved = earlier.read() if interrupted.rescue and earlier.exists() else None
        paths = trees.cover(salvage.paths, set(leaves) - ours, [f"{path}/." for path in ours])
        commits = [commit for commit in salvage.commits if not saved or commit not in saved.commits]
        # Staged content cannot be told from a half-read tree, so it is saved unless it has just been.
        staged = 0 if saved and saved.state == json.loads(json.dumps(salvage.state)) else salvage.staged
        return salvage._replace(paths=paths, commits=commits, staged=staged, deleted=0)


def _mounts_in_reach(checkout: Checkout, inspection: Inspection) -> list[str]:
    """The mount points that git would write through, which are those that it does not ignore."""
    points = mounts.inside(checkout.path)
    untouched = [path.rstrip("/") for path in inspection.ignored] if points else []
    return [point for point in points if not any(files.within(point, path) for path in untouched)]
