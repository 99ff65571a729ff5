"""What each step last did in a slot. A stamp that is lost or unreadable only makes its step run again."""

import os
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from treeward import files
from treeward.config import Step
from treeward.errors import TreewardError
from treeward.pool import formats
from treeward.pool.slot import RECORD
from treeward.pool.steps import digests, installers, patterns
from treeward.vcs import trees

VERSION = 2
# In place of the digest of a step's inputs, once a holder's changes begin to be taken out of its outputs.
TAKEN_APART = "taken apart"


class Stamp(NamedTuple):
    inputs: str  # their digest, or "" from when the step starts until it has succeeded
    result: str  # the digest of its outputs and of `watched`
    watched: list[str]  # ignored paths that stand for its result, beside its outputs
    made: list[str]  # for a step that names no outputs: the ignored paths that it wrote
    before: list[str]  # while it has not succeeded: the ignored paths that were there when it started
    sources: str = ""  # if an install script has built something: the digest of what it may be built from
    in_scratch: list[str] = []  # noqa: RUF012 - the files that it left where other writes do not count


class _Stored(NamedTuple):
    root: str
    steps: dict[str, Stamp]


class Stamps:
    def __init__(self, directory: str, root: str) -> None:
        """`directory` is the slot's, or one that keeps stamps while their steps' outputs are away."""
        self._file = f"{directory}/{RECORD}.steps"
        self._root = root
        try:
            stored = formats.load(_Stored, files.read_bytes(self._file) or b"", self._file, VERSION)
        except TreewardError:
            stored = _Stored(root, {})
        self._stamps = stored.steps
        if stored.root != root:  # a virtualenv has the old path in it
            self._stamps = {key: each._replace(result="") for key, each in self._stamps.items()}

    def get(self, step: Step) -> Stamp | None:
        return self._stamps.get(digests.of_step(step))

    def put(self, step: Step, stamp: Stamp) -> None:
        if self.get(step) != stamp:
            self._stamps[digests.of_step(step)] = stamp
            self._write()

    def keep_only(self, steps: list[Step]) -> None:
        """Another step may have undone the work of one that later comes back into the config."""
        if gone := self._stamps.keys() - map(digests.of_step, steps):
            self._stamps = {key: each for key, each in self._stamps.items() if key not in gone}
            self._write()
            for key in gone:
                files.remove_file(f"{self._file}-{key}")

    def accept(self, step: Step, known: digests.Listing | None = None) -> None:
        """Take the step's result as it now stands. The listing will tell a holder's changes from it.

        `known` is a listing of it that has just been made, which saves a walk.
        """
        if stamp := self.get(step):
            listed = known if known and known.keys() >= set(self.result_paths(step)) else self.look(step)
            result = digests.of_listing(listed)
            if result != stamp.result or not self.has_listing(step):
                # It needs no sync, since it counts only if it has the stamp's digest.
                with suppress(OSError), open(self._listing_file(step), "wb") as file:
                    file.write(os.fsencode("\0".join(chain.from_iterable(listed.items()))))
            self.put(step, stamp._replace(result=result))

    def note_changed(self, steps: list[Step]) -> None:
        """Only a hint of which slot will be ready soonest, which saves a walk through each one's outputs."""
        if steps:
            with suppress(OSError):
                names = " ".join(map(digests.of_step, steps))
                files.replace_file(f"{self._file}-changed", names.encode(), synced=False)
        else:
            files.remove_file(f"{self._file}-changed")

    def was_changed(self, step: Step) -> bool:
        return digests.of_step(step).encode() in (files.read_bytes(f"{self._file}-changed") or b"")

    def has_listing(self, step: Step) -> bool:
        return os.path.exists(self._listing_file(step))

    def listing(self, step: Step) -> digests.Listing:
        """What the step's result was. Empty if that is not known."""
        stamp, fields = (
            self.get(step),
            os.fsdecode(files.read_bytes(self._listing_file(step)) or b"").split("\0"),
        )
        listed = dict(zip(fields[::2], fields[1::2], strict=False))
        return listed if stamp and stamp.result == digests.of_listing(listed) else {}

    def _listing_file(self, step: Step) -> str:
        return f"{self._file}-{digests.of_step(step)}"

    def take(self, other: "Stamps", step: Step) -> None:
        """Have the other's stamp for the step, if it has one."""
        if stamp := other.get(step):
            files.replace_file(self._listing_file(step), files.read_bytes(other._listing_file(step)) or b"")
            self.put(step, stamp)

    def _write(self) -> None:
        files.replace_file(self._file, formats.dump(_Stored(self._root, self._stamps), VERSION))

    def result_paths(self, step: Step) -> list[str]:
        stamp = self.get(step)
        outputs = patterns.expand(self._root, step.outputs or ())
        return trees.outermost([*outputs, *(stamp.watched if stamp else ())])

    def _all_paths(self, step: Step) -> list[str]:
        stamp = self.get(step)
        return [*self.result_paths(step), *(stamp.in_scratch if stamp else ())]

    def look(self, step: Step) -> digests.Listing:
        """What the step's result is now."""
        return digests.listing(self._root, self._all_paths(step))

    def is_intact(self, step: Step) -> bool:
        """Whether its result is as the step left it."""
        stamp = self.get(step)
        return bool(stamp and stamp.result == digests.of_outputs(self._root, self._all_paths(step)))

    def was_cut_short(self, step: Step) -> bool:
        stamp = self.get(step)
        return bool(stamp and not (stamp.inputs or stamp.result))

    def has_failed(self, step: Step) -> bool:
        """Unlike one that was cut short, it has a result."""
        stamp = self.get(step)
        return bool(stamp and stamp.result and not stamp.inputs)

    def why_due(self, step: Step) -> str:
        """Why the step must run, or "" if it need not."""
        stamp = self.get(step)
        if installers.is_absent(self._root, step):
            return ""
        if stamp is None:
            return "it has not run in this slot"
        if not stamp.inputs:
            return "it did not finish last time"
        if stamp.inputs == TAKEN_APART:
            return "its outputs have changed"
        if stamp.inputs != digests.of_inputs(self._root, step):
            return "its inputs have changed"
        return "" if self.is_intact(step) else "its outputs have changed"
