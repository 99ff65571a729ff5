"""What each step last did in a slot. A stamp that is lost or unreadable only makes its step run again."""

import json
from typing import NamedTuple

from treeward import files
from treeward.config import Step
from treeward.errors import TreewardError
from treeward.pool import record as records
from treeward.pool.slot import RECORD, Slot
from treeward.pool.steps import digests, patterns
from treeward.vcs import trees

VERSION = 1


class Stamp(NamedTuple):
    inputs: str  # their digest, or "" from when the step starts until it has succeeded
    result: str  # the digest of its outputs and of `watched`
    watched: list[str]  # ignored paths that stand for its result, beside its outputs
    made: list[str]  # for a step that names no outputs: the ignored paths that it wrote
    before: list[str]  # while it has not succeeded: the ignored paths that were there when it started


class Stamps:
    def __init__(self, slot: Slot, root: str) -> None:
        self._file = f"{slot.directory}/{RECORD}.steps"
        self._root = root
        try:
            stored = records.versioned(files.read_bytes(self._file) or b"", self._file, VERSION)
            self._stamps = {key: Stamp(**each) for key, each in stored["steps"].items()}
            self._moved = stored["root"] != root
        except (TreewardError, KeyError, TypeError, AttributeError):
            self._stamps, self._moved = {}, False
        if self._moved:  # a virtualenv has the old path in it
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

    def _write(self) -> None:
        steps = {key: each._asdict() for key, each in self._stamps.items()}
        content = json.dumps({"version": VERSION, "root": self._root, "steps": steps})
        files.replace_file(self._file, content.encode())

    def result_paths(self, step: Step) -> list[str]:
        stamp = self.get(step)
        outputs = patterns.expand(self._root, step.outputs or ())
        return trees.outermost([*outputs, *(stamp.watched if stamp else ())])

    def result_now(self, step: Step) -> str:
        return digests.of_outputs(self._root, self.result_paths(step))

    def why_due(self, step: Step) -> str:
        """Why the step must run, or "" if it need not."""
        stamp = self.get(step)
        if stamp is None:
            return "it has not run in this slot"
        if not stamp.inputs:
            return "it did not finish last time"
        if stamp.inputs != digests.of_inputs(self._root, step):
            return "its inputs have changed"
        return "" if stamp.result == self.result_now(step) else "its outputs have changed"
