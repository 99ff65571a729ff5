"""Land tasks, one at a time: rebase on the base, run the pre_land hooks, fast-forward the base, end the task.

A task that conflicts or fails a check is left as it was, and so is the base. The exit status is then 3.
"""

import argparse

from treeward import text
from treeward.cli import output, target
from treeward.errors import TreewardError
from treeward.pool.operations import SlotPool
from treeward.tasks import operations as tasks
from treeward.tasks.land import Landed, NotLanded, Options


def configure(parser: argparse.ArgumentParser) -> None:
    flag = parser.add_argument
    flag("names", nargs="*", metavar="NAME", help=target.TASK_HELP)
    flag("--squash", action="store_true", help="land the task's work as one commit")
    flag(
        "-m",
        "--message",
        metavar="TEXT",
        help="commit what is uncommitted; with --squash, the commit's message",
    )
    flag("--push", action="store_true", help="push the base too, never by force")
    flag("--dry-run", action="store_true", help="say what would land, and run no checks")
    flag("--json", action="store_true", help="print an array with an object for each task")
    target.add_root(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.message is not None and not arguments.message.strip():
        raise TreewardError("-m needs a message")
    pool = target.here(arguments)
    # All the names first, so that a typing slip lands nothing.
    names = dict.fromkeys(tasks.name_of(pool, word) for word in arguments.names or [None])
    options = Options(arguments.squash, arguments.message or "", arguments.push, arguments.dry_run)
    results, statuses = [], []
    standing_in = tasks.name_here(pool)
    for name, outcome in tasks.land_each(pool, list(names), options):
        if isinstance(outcome, Landed):
            output.say(_landed(outcome, options))
            if name == standing_in and not (options.dry_run or outcome.kept):
                leave = text.command("cd", pool.repo or pool.store)
                output.say(f"This worktree is back in the pool. To leave it: {leave}")
            results.append({**outcome._asdict(), "landed": not options.dry_run, "reason": "", "paths": []})
            continue
        output.say(_refused(pool, name, outcome, options))
        paths = outcome.paths if isinstance(outcome, NotLanded) else []
        results.append({"name": name, "landed": False, "reason": text.failure(outcome), "paths": paths})
        statuses.append(getattr(outcome, "exit_code", 1))
    if arguments.json:
        output.emit_json(results)
    return min(statuses, default=0)


def _landed(landed: Landed, options: Options) -> str:
    name, base, count = (
        text.printable(landed.name),
        text.printable(landed.base),
        text.count(landed.commits, "commit"),
    )
    if options.dry_run:
        return f"Dry run: {name} would land on {base} as {count}."
    if not landed.commits:
        lines = [f"{base} has the work of {name} already."]
    else:
        pushed = ", and pushed" if landed.pushed else ""
        lines = [f"Landed {name} on {base}{pushed}: {count}, {landed.previous[:10]}..{landed.commit[:10]}."]
    if landed.kept:
        lines.append(f"The task keeps its worktree for now: {landed.kept}. After that it ends by itself.")
    if landed.commits and landed.undo:
        lines.append(f"To undo: {' && '.join(text.command(*each) for each in landed.undo)}")
    return "\n".join(lines)


def _refused(pool: SlotPool, name: str, error: Exception, options: Options) -> str:
    verb = "would not land" if options.dry_run else "was not landed"
    lines = [f"{text.printable(name)} {verb}: {text.failure(error).rstrip('.')}."]
    if isinstance(error, NotLanded) and error.flags:
        given = [
            *(["--squash"] if options.squash else []),
            *(["-m", options.message] if options.message else []),
        ]
        given += ["--push"] if options.push else []
        purpose = "As one commit it has no conflict" if "--squash" in error.flags else "To commit and land it"
        lines.append(f"{purpose}: {text.command('treeward', 'land', name, *given, *error.flags)}")
    if isinstance(error, NotLanded) and error.fix:
        if tasks.conversation(pool, name).host:
            lines.append(
                f"To have its agent fix that: {text.command('treeward', 'resume', name, '--', error.fix)}"
            )
        else:
            lines.append(text.printable(error.fix))
            lines.append(f"For a shell in the task: {text.command('treeward', 'resume', name)}")
    return "\n".join(lines)
