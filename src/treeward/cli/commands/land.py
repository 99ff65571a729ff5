"""Land tasks, one at a time: rebase on the base, run the pre_land hooks, fast-forward the base, end the task.

A task that conflicts or fails a check is left as it was, and so is the base. The exit status is then 3.
"""

import argparse

from treeward import text
from treeward.cli import output, signals, target
from treeward.cli.render import tasks as wording
from treeward.errors import TreewardError
from treeward.pool.operations import SlotPool
from treeward.tasks import operations as tasks
from treeward.tasks.land import Landed, Options
from treeward.tasks.refusals import NotLanded, OnlyPushed
from treeward.vcs.branches import Style

_STYLES = {
    Style.REBASE: "land each of the task's commits (the default, unless land_style is set)",
    Style.SQUASH: "land the task's work as one commit",
    Style.MERGE: "land the task's commits as they are, with a merge commit",
}


def configure(parser: argparse.ArgumentParser) -> None:
    flag = parser.add_argument
    flag("names", nargs="*", metavar="NAME", help=target.TASK_HELP)
    styles = parser.add_mutually_exclusive_group()
    for style, purpose in _STYLES.items():
        styles.add_argument(f"--{style}", action="store_true", help=purpose)
    flag(
        "-m",
        "--message",
        metavar="TEXT",
        help="commit what is uncommitted; also the message of a squash or a merge",
    )
    flag("--base", default="", metavar="BRANCH", help="land the task's own commits on this branch instead")
    flag("--push", action="store_true", help="push the base too, never by force")
    flag("--dry-run", action="store_true", help="say what would land, and run no checks")
    flag("--json", action="store_true", help="print an array with an object for each task")
    target.add_root(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.message is not None and not arguments.message.strip():
        raise TreewardError("-m needs a message")
    signals.unwind_on_termination()
    pool = target.here(arguments)
    # All the names first, so that a typing slip lands nothing.
    names = dict.fromkeys(tasks.name_of(pool, word) for word in arguments.names or [None])
    style = next((style for style in Style if getattr(arguments, style)), None)
    options = Options(style, arguments.message or "", arguments.push, arguments.dry_run, arguments.base)
    results: list[dict[str, object]] = []
    statuses = []
    standing_in = tasks.name_here(pool)
    for name, outcome in tasks.land_each(pool, list(names), options):
        if isinstance(outcome, Landed):
            output.say(_landed(outcome, options, style or pool.config.local_style))
            if name == standing_in and not (options.dry_run or outcome.kept):
                leave = text.command("cd", pool.repo or pool.store)
                output.say(f"This worktree is back in the pool. To leave it: {leave}")
            results.append({**outcome._asdict(), "landed": not options.dry_run, "reason": "", "paths": []})
            continue
        output.say(_refused(pool, name, outcome, options))
        paths = outcome.paths if isinstance(outcome, NotLanded) else []
        results.append({"name": name, "landed": False, "reason": text.failure(outcome), "paths": paths})
        if isinstance(outcome, OnlyPushed):
            results[-1] |= {"pushed": True, "pushed_to": outcome.destination}
        statuses.append(getattr(outcome, "exit_code", 1))
    if arguments.json:
        output.emit_json(results)
    return min(statuses, default=0)


def _landed(landed: Landed, options: Options, asked_style: str) -> str:
    name, base, remote = map(text.printable, (landed.name, landed.base, landed.pushed_to))
    count, span = text.count(landed.commits, "commit"), f"{landed.previous[:10]}..{landed.commit[:10]}"
    if options.dry_run:
        lines = [
            f"Dry run: {name} would land on {base} as {count}{remote and f', and be pushed to {remote}'}."
        ]
    elif landed.commits:
        lines = [f"Landed {name} on {base}{remote and f', and pushed to {remote}'}: {count}, {span}."]
    else:
        lines = [f"{base} has the work of {name} already{remote and f', and was pushed to {remote}'}."]
    if landed.pulled:
        gets = "would also get" if options.dry_run else "also got"
        lines.append(
            f"Your {base} {gets} {text.count(landed.pulled, 'commit')} that had been fetched for it."
        )
    if landed.also_pushed:
        takes = "would take" if options.dry_run else "took"
        lines.append(
            f"The push {takes} along {text.count(landed.also_pushed, 'earlier commit')} of your {base}."
        )
    if landed.style != asked_style:
        lines.append("It takes a merge commit, since a rebase would lose what one of its own merges holds.")
    if landed.left_out and landed.commits:
        others = text.count(landed.left_out, "commit")
        lines.append(f"That leaves out {others} that it was built on, as only its own commits land.")
    if landed.kept:
        lines.append(f"The task keeps its worktree for now: {landed.kept}. After that it ends by itself.")
    if landed.commits and landed.undo:
        lines.append(f"To undo: {' && '.join(text.command(*each) for each in landed.undo)}")
    return "\n".join(lines)


def _refused(pool: SlotPool, name: str, error: Exception, options: Options) -> str:
    verb = "would not land" if options.dry_run else "was not landed"
    verb = "has landed only in part" if isinstance(error, OnlyPushed) else verb
    lines = [f"{text.printable(name)} {verb}: {text.failure(error).rstrip('.')}."]
    if isinstance(error, OnlyPushed):
        lines.append(f"Clear that up, and then pull {text.printable(error.destination)}.")
    if isinstance(error, NotLanded) and error.flags:
        given = [f"--{options.style}"] if options.style and "--squash" not in error.flags else []
        given += ["-m", options.message] if options.message else []
        given += ["--base", options.base] if options.base else []
        given += ["--push"] if options.push else []
        lines.append(f"{error.purpose}: {text.command('treeward', 'land', name, *given, *error.flags)}")
    if isinstance(error, NotLanded) and error.advice:
        lines.append(error.advice)
    if isinstance(error, NotLanded) and error.fix:
        lines.append(wording.asking_agent(pool, name, error.fix))
    return "\n".join(lines)
