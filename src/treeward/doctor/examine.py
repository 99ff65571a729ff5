"""Running every check in turn."""

import os
from collections.abc import Iterable, Iterator

from treeward import config, text, vcs
from treeward.doctor import BROKEN, NOTE, OK, WARNING, Check, clone, hosts, machine, pools
from treeward.errors import TreewardError
from treeward.pool.pool import SlotPool, pools_home
from treeward.vcs.protocol import NoRepository, Repository


def repair() -> Iterator[str]:
    """Mend what a power cut has left in the clone that we are in, and say what each flaw was."""
    for flaw in clone.flaws(vcs.discover(os.getcwd())):
        if flaw.mend:
            flaw.mend()
            yield flaw.what


def examine(root: str | None) -> Iterator[Check]:
    yield from machine.programs()
    yield from _attempt("processes", machine.processes())
    yield from machine.kernel()
    yield from machine.treehouse_link()
    yield from hosts.check()
    repository = None
    try:
        repository = vcs.discover(os.getcwd())
    except (TreewardError, OSError) as error:
        yield Check("repository", NOTE if isinstance(error, NoRepository) else BROKEN, text.failure(error))
    if repository:
        yield from _attempt("clone", clone.check(repository))
    try:
        settings = config.load(repository.root if repository else None)
        yield Check(
            "config", OK, ", ".join(map(text.short_path, settings.sources)) or "no file; the defaults"
        )
    except (TreewardError, OSError) as error:
        yield Check("config", BROKEN, text.failure(error))
        settings = config.Config()
    yield from (Check("config", WARNING, warning) for warning in settings.warnings)
    if settings.vcs == "jj" or (repository and repository.flavor == "jj"):
        yield from _attempt("jj", machine.jj())
    yield from machine.companions()
    yield from _attempt("root", _examine_root(root or settings.root, repository, settings))


def _examine_root(root: str, repository: Repository | None, settings: config.Config) -> Iterator[Check]:
    home = pools_home(root, (repository.root or repository.store) if repository else None)
    sample = f"{repository.store}/HEAD" if repository else ""
    yield from machine.root(home, sample if os.path.isfile(sample) else "")
    homes = [home]
    if repository:
        # SlotPool.at would reconnect the pool of a repository that was moved, so this one stands in.
        pool = SlotPool(
            f"{home}/POOL", repository.flavor, repository.store, repository.root, settings, _ignore
        )
        pool.repository = repository
        yield from _attempt("repository", pools.repository(pool))
        yield from _attempt("identity", pools.identities(pool))
        yield from _attempt("hooks", pools.trust(pool))
        yield from _attempt("import", pools.treehouse(pool))
        slots = filter(None, (each.slot for each in repository.registrations()))
        homes += (os.path.dirname(os.path.dirname(slot)) for slot in slots)
    for each in dict.fromkeys(homes):
        yield from _attempt("pool", pools.under(each, settings.warnings))
    yield from _attempt("rescues", pools.rescues([*homes, pools_home("", None)]))


def _ignore(notice: str) -> None:
    pass


def _attempt(name: str, checks: Iterable[Check]) -> Iterator[Check]:
    """A check that cannot be made is a finding, and the rest go on."""
    try:
        yield from checks
    except (TreewardError, OSError) as error:
        yield Check(name, BROKEN, text.failure(error))
