"""The user's hooks and steps, and the repository's once they are trusted."""

import json
import subprocess

from treeward import files, text
from treeward.config import Step
from treeward.errors import TreewardError
from treeward.pool import formats
from treeward.pool.pool import SlotPool
from treeward.pool.record import Record
from treeward.pool.slot import Slot

TRUST_VERSION = 1


class Failed(TreewardError):
    def __init__(self, hook: str, command: str, status: int) -> None:
        what = "a prepare step" if hook == "prepare" else f"{hook} hook command"
        super().__init__(f"{what} failed with status {status}: {text.printable(command)}")
        self.command = command
        self.status = status


def has_untrusted(pool: SlotPool, hook: str) -> bool:
    return bool((pool.config.repo_hooks or {}).get(hook)) and not is_trusted(pool)


def commands(pool: SlotPool, hook: str) -> list[str]:
    user, repo = ((hooks or {}).get(hook, []) for hooks in (pool.config.user_hooks, pool.config.repo_hooks))
    if has_untrusted(pool, hook):
        pool.notify(f"This repository's {hook} hook was not run. Read and allow it with: treeward trust")
        return user
    return [*user, *repo]


def has_untrusted_steps(pool: SlotPool) -> bool:
    return bool(pool.config.repo_steps) and not is_trusted(pool)


def steps(pool: SlotPool) -> list[Step]:
    if has_untrusted_steps(pool):
        pool.notify("This repository's prepare steps were not run. Read and allow them with: treeward trust")
        return list(pool.config.user_steps)
    return list(pool.config.steps)


def mention_untrusted_env(pool: SlotPool) -> None:
    if pool.config.repo_env and not is_trusted(pool):
        pool.notify(
            "This repository's [env] variables were not set. Read and allow them with: treeward trust"
        )


def run(
    lines: list[str],
    hook: str,
    slot: Slot,
    record: Record,
    *,
    new: bool = False,
    git_settings: dict[str, str] | None = None,
    output: int = 2,
) -> None:
    """Raises at the first that fails. Their output goes to stderr, since stdout may carry a path."""
    for line in lines:
        from treeward.pool import environment
        from treeward.pool.environment import links

        variables = environment.for_slot(slot, record, new=new, for_step=hook == "prepare")
        if hook == "prepare":
            variables = links.for_step(variables, record.path, line)
        for key, value in (git_settings or {}).items():
            count = int(variables.get("GIT_CONFIG_COUNT") or 0)
            variables |= {f"GIT_CONFIG_KEY_{count}": key, f"GIT_CONFIG_VALUE_{count}": value}
            variables["GIT_CONFIG_COUNT"] = str(count + 1)
        status = subprocess.call(
            ["/bin/sh", "-c", line],
            cwd=record.path,
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
        if status:
            raise Failed(hook, line, status)


def run_reporting_failures(pool: SlotPool, hook: str, slot: Slot, record: Record) -> bool:
    """A broken hook must not make a slot impossible to free, so a failure is only reported."""
    lines = commands(pool, hook)
    for line in lines:
        try:
            run([line], hook, slot, record)
        except TreewardError as error:
            pool.notify(str(error))
    return bool(lines)


def run_pre_return(pool: SlotPool, slot: Slot, record: Record, *, parks: bool) -> bool:
    """Whether anything ran. A record with an intent has had its hook run, or its lease never began."""
    if not record.lease or record.intent:
        return False
    if not (parks and pool.config.has_hook("pre_return")):
        return run_reporting_failures(pool, "pre_return", slot, record)
    from treeward.pool.rescue import originals
    from treeward.pool.rescue.save import Rescuer

    checkout = pool.repository.checkout(record.path, record.worktree_id)
    with originals.kept(Rescuer(pool, slot, record, "pre_return"), checkout, "the pre_return hook"):
        return run_reporting_failures(pool, "pre_return", slot, record)


def _trust_file(pool: SlotPool) -> str:
    # Nothing that is fetched or checked out can write here, and it ends with the clone.
    return f"{pool.store}/treeward-trust.json"


def _trusted_text(pool: SlotPool) -> dict[str, object]:
    # What the config leaves out has no key, as in the trust that was stored before there was such a setting.
    tables = [step._asdict() for step in pool.config.repo_steps]
    said = [
        {key: value for key, value in each.items() if key == "outputs" or value is not None}
        for each in tables
    ]
    added = {
        "prepare": json.loads(json.dumps(said)),
        "env": pool.config.repo_env,
        "agents": pool.config.repo_agents,
    }
    return {
        "store": pool.store,
        "hooks": pool.config.repo_hooks,
        **{key: added[key] for key in added if added[key]},
    }


def is_trusted(pool: SlotPool) -> bool:
    content = files.read_bytes(_trust_file(pool))
    try:
        granted = content and formats.parse(content, _trust_file(pool), TRUST_VERSION)[1]
    except formats.Unreadable:
        return False
    return granted == _trusted_text(pool)


def trust(pool: SlotPool) -> None:
    files.replace_file(_trust_file(pool), formats.dump(_trusted_text(pool), TRUST_VERSION), 0o600)


def distrust(pool: SlotPool) -> None:
    files.remove_file(_trust_file(pool))
    if pool.config.repo_steps or pool.config.repo_env:
        decline(pool)


def _declined_file(pool: SlotPool) -> str:
    return f"{pool.store}/treeward-declined.json"


def decline(pool: SlotPool) -> None:
    files.replace_file(_declined_file(pool), json.dumps(_trusted_text(pool)).encode())


def awaits_answer(pool: SlotPool) -> bool:
    """Whether the user has neither trusted nor declined the steps and variables, in their present text."""
    if not (pool.config.repo_steps or pool.config.repo_env) or is_trusted(pool):
        return False
    return files.read_bytes(_declined_file(pool)) != json.dumps(_trusted_text(pool)).encode()
