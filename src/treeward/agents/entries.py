"""The agents that can be started by name: the tables under [agents], and the hosts, which need none."""

import shutil
from typing import NamedTuple

from treeward import text
from treeward.agents import registry
from treeward.agents.installer import Status, installer_of
from treeward.errors import TreewardError
from treeward.pool import hooks
from treeward.pool.pool import SlotPool


class Entry(NamedTuple):
    name: str
    command: list[str]
    host: str  # "" if it is none of those that treeward knows


class NoSuchAgent(TreewardError):
    pass


def named(pool: SlotPool, name: str) -> Entry:
    """With no name, the default."""
    name = name or pool.config.agent or _installed()
    users, repos = pool.config.user_agents or {}, pool.config.repo_agents or {}
    if name in repos and not hooks.is_trusted(pool):
        raise TreewardError(
            f"this repository's agent {text.printable(name)} is not trusted. "
            "Read and allow it with: treeward trust"
        )
    programs = {word: host for host, spec in registry.HOSTS.items() for word in (spec.program, host)}
    if command := repos.get(name) or users.get(name):
        # A wrapper, such as `env KEY=1 claude`, still starts a host.
        hosts = (registry.host_of([word]) for word in command if command[0].rpartition("/")[2] == "env")
        return Entry(
            name, command, registry.host_of(command) or next(filter(None, hosts), programs.get(name, ""))
        )
    if name in programs:
        return Entry(name, [registry.HOSTS[programs[name]].program], programs[name])
    known = [*repos, *users, *(spec.program for spec in registry.HOSTS.values())]
    hint = text.suggestion(name, known) or f"; there are {text.some(list(dict.fromkeys(known)), 12)}."
    raise NoSuchAgent(f"no agent is named {name!r}{hint} To add one, give [agents.NAME] a command.")


def is_connected(host: str) -> bool:
    """Whether its hooks are installed, or may be."""
    installer = installer_of(host)
    ways = [{}, *([{"project": True}] if "project" in installer.flags else [])]
    try:
        return any(installer(**flags).status() is not Status.MISSING for flags in ways)
    except (TreewardError, OSError):
        return True


def _installed() -> str:
    found = [name for name, spec in registry.HOSTS.items() if shutil.which(spec.program)]
    if not found:
        programs = ", ".join(spec.program for spec in registry.HOSTS.values())
        raise NoSuchAgent(f"none of these is on PATH: {programs}. Give a command after --, or set `agent`.")
    return registry.HOSTS[next(filter(is_connected, found), found[0])].program
