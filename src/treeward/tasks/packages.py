"""Running the steps again in a living task, whose lock files may have changed. All under the slot's lock."""

from itertools import chain

from treeward import text
from treeward.config import Step
from treeward.errors import TreewardError
from treeward.pool import holders, hooks
from treeward.pool.ignored import sorting
from treeward.pool.pool import SlotPool
from treeward.pool.record import Record
from treeward.pool.release import processes
from treeward.pool.rescue import originals
from treeward.pool.rescue.save import Rescuer
from treeward.pool.slot import Slot
from treeward.pool.steps import digests, patterns
from treeward.pool.steps.running import Update
from treeward.pool.steps.stamps import TAKEN_APART, Stamps
from treeward.process.entry import SHELLS
from treeward.process.residents import Scan
from treeward.tasks import states
from treeward.tasks import task as tasks
from treeward.tasks.task import Task
from treeward.vcs import trees


def catch_up(pool: SlotPool, slot: Slot, record: Record) -> None:
    """For `run` and `resume`. Where new packages might do harm, this says so, and leaves the old ones."""
    steps = hooks.steps(pool)
    if not (outdated := _outdated(slot, record, steps)):
        return
    setting_up = _SettingUp(pool, slot, record, steps)
    if obstacle := "" if setting_up.update.is_first_set_up() else setting_up.obstacle():
        sync = text.command("treeward", "sync", setting_up.name)
        pool.notify(
            f"The task's packages may be out of date. They were left as they are, since {obstacle}.\n"
            f"To rebase the task and run {text.some([f'`{step.run}`' for step in outdated])}: {sync}"
        )
    else:
        setting_up.run()


def renew(pool: SlotPool, task: Task) -> bool:
    """For `sync`. Whether any step was due."""
    from treeward.tasks import readiness  # `run` has no use for a landing's code

    steps = hooks.steps(pool)
    stamps = Stamps(task.slot.directory, task.record.path)
    gone = [step for step in steps if step.outputs and not patterns.expand(task.record.path, step.outputs)]
    unedited = (step for step in steps if step in gone or stamps.is_intact(step))
    if not (_outdated(task.slot, task.record, steps) or any(map(stamps.why_due, unedited))):
        return False
    if busy := readiness.who_is_at_work(task):  # it may have begun while other tasks had their turn
        raise TreewardError(f"the steps were not run, since {busy}")
    _SettingUp(pool, task.slot, task.record, steps).run()
    return True


def has_failed_step(pool: SlotPool, task: Task) -> bool:
    return any(map(Stamps(task.slot.directory, task.record.path).has_failed, pool.config.steps))


def _outdated(slot: Slot, record: Record, steps: list[Step]) -> list[Step]:
    """A change to a step's outputs is the task's own doing, and no reason to run it."""
    stamps = Stamps(slot.directory, record.path)
    changed = [
        step
        for step in steps
        if not (stamp := stamps.get(step)) or digests.has_other_inputs(record.path, step, stamp.inputs)
    ]
    return list(filter(stamps.why_due, changed))


class _SettingUp:
    def __init__(self, pool: SlotPool, slot: Slot, record: Record, steps: list[Step]) -> None:
        self._pool, self._slot, self._record, self._steps = pool, slot, record, steps
        self._checkout = checkout = pool.repository.checkout(record.path, record.worktree_id)
        self.name = holders.task_name(record.lease) if record.lease else slot.name
        self.update = Update(pool, slot, checkout, steps)
        self._found = sorting.sort_fully(pool, slot, record, checkout, checkout.inspect(exclusive=False))

    def obstacle(self) -> str:
        record, scan = self._record, Scan()
        stamps = Stamps(self._slot.directory, record.path)
        by_hand = [path for step in self._steps if not stamps.get(step) for path in stamps.result_paths(step)]
        # What an interrupted `sync` has set aside is no deletion of the task's.
        apart = (step for step in self._steps if (stamp := stamps.get(step)) and stamp.inputs == TAKEN_APART)
        deleted = trees.outside(self._found.uninstalled, chain.from_iterable(map(stamps.result_paths, apart)))
        # Nor is half of an install its change. That is still set aside, in case the task has written there.
        halves = [
            path for step in self._steps if stamps.was_cut_short(step) for path in stamps.result_paths(step)
        ]
        if changed := trees.outside([*self._found.installed, *deleted, *by_hand], halves):
            return f"that would undo the task's changes to {text.some(changed)}"
        if (task := tasks.in_slot(self._slot, record)) and states.living_agents(task):
            return "an agent is open there"
        others = processes.less_spared(
            self._pool, record, scan.others(scan.inside(record.path)), patient=False
        )
        busy = [each for each in others if each.name.lstrip("-") not in SHELLS]
        return f"something is at work there: {processes.names(busy)}" if busy else ""

    def run(self) -> None:
        """The task's files outlast the steps, but for its changes to their old outputs."""
        pool, slot, record, changed = self._pool, self._slot, self._record, self._found.installed
        if changed:
            pool.notify(
                f"In {text.printable(self.name)}, the steps replace what has changed in {text.some(changed)} "
                "since they last finished. That is set aside: treeward rescue list --all"
            )
        with originals.kept(Rescuer(pool, slot, record, "a step"), self._checkout, "the steps", changed):
            self.update.run_for_holder(record)
            if self.update.needs_hook():
                hooks.run(hooks.commands(pool, "post_create"), "post_create", slot, record, new=True)
                self.update.accept_hooks_changes()
