"""Push tasks, and open or update their pull requests through gh. A stacked task's request targets its parent.

A push never replaces somebody else's commit. A refused task is left as it was, and the exit status is 3.
"""

import argparse

from treeward import text
from treeward.cli import output, signals, target
from treeward.cli.render import tasks as wording
from treeward.errors import TreewardError
from treeward.pool.operations import SlotPool
from treeward.tasks import operations as tasks
from treeward.tasks.pull_requests import operations as requests
from treeward.tasks.pull_requests.publishing import NoRequest, Options, Published
from treeward.tasks.refusals import NotLanded


def configure(parser: argparse.ArgumentParser) -> None:
    flag = parser.add_argument
    flag("names", nargs="*", metavar="NAME", help=target.TASK_HELP)
    flag("-m", "--message", metavar="TEXT", help="commit what is uncommitted")
    flag("--title", metavar="TEXT", help="the request's title, in place of its first commit's subject")
    flag("--draft", action="store_true", help="open the request as a draft")
    flag(
        "--fix", action="store_true", help="push nothing; ask the agent to address the checks and the review"
    )
    flag("--json", action="store_true", help="print an array with an object for each task")
    target.add_root(parser)


def run(arguments: argparse.Namespace) -> int:
    for flag, value in (("-m", arguments.message), ("--title", arguments.title)):
        if value is not None and not value.strip():
            raise TreewardError(f"{flag} needs some text")
    options = Options(arguments.message or "", arguments.title or "", arguments.draft)
    if arguments.fix and any(options):
        raise TreewardError("--fix pushes nothing, so it takes no -m, --title or --draft")
    signals.unwind_on_termination()
    pool = target.here(arguments)
    # All the names first, so that a typing slip pushes nothing.
    names = list(dict.fromkeys(tasks.name_of(pool, word) for word in arguments.names or [None]))
    if options.title and len(names) > 1:
        raise TreewardError("--title is for one task")
    results, statuses = _fix(pool, names) if arguments.fix else _publish(pool, names, options, arguments.json)
    if arguments.json:
        output.emit_json(results)
    return min(statuses, default=0)


def _publish(
    pool: SlotPool, names: list[str], options: Options, as_json: bool
) -> tuple[list[object], list[int]]:
    results: list[object] = []
    statuses = []
    for name, outcome in requests.publish_each(pool, names, options):
        done = outcome.published if isinstance(outcome, NoRequest) else outcome
        reason = text.failure(outcome) if isinstance(outcome, Exception) else ""
        if isinstance(done, Published):
            output.say(_published(done, reason))
            if (url := done.pr.url if done.pr else done.link) and not as_json:
                output.report(text.printable(url))
        else:
            output.say(f"{text.printable(name)} was not pushed: {reason}")
            if isinstance(done, NotLanded) and (
                advice := done.advice or wording.asking_agent(pool, name, done.fix)
            ):
                output.say(advice)
            done = Published(name, "", "", False, "")
        results.append({**done._asdict(), "pr": done.pr and done.pr._asdict(), "reason": reason})
        statuses += [getattr(outcome, "exit_code", 1)] if isinstance(outcome, Exception) else []
    return results, statuses


def _published(done: Published, trouble: str) -> str:
    name, where, base = map(text.printable, (done.name, done.pushed_to, done.base))
    pushed = f"Pushed {name} to {where}" if done.pushed else f"{where} is up to date"
    if trouble:
        return f"{pushed}, but its request was not opened or changed: {trouble}"
    if done.pr:
        verb = "opened" if done.opened else "updated" if done.pushed else "so is"
        return f"{pushed}, and {verb} pull request #{done.pr.number}, into {base}."
    return f"{pushed}. Open its request, into {base}, {'at this link' if done.link else 'on your forge'}."


def _fix(pool: SlotPool, names: list[str]) -> tuple[list[object], list[int]]:
    from treeward.background import sending

    results: list[object] = []
    statuses = []
    for name in names:
        try:
            request, prompt = requests.fixing_prompt(pool, name)
            output.say(str(sending.send(pool, name, prompt)))
            results.append({"name": name, "pr": request._asdict(), "reason": ""})
        except (TreewardError, OSError) as error:
            output.say(f"{text.printable(name)}: {text.failure(error)}")
            results.append({"name": name, "pr": None, "reason": text.failure(error)})
            statuses.append(getattr(error, "exit_code", 1))
    return results, statuses
