"""Checks of the programs and kernel features that treeward uses."""

import os
import re
import shutil
import signal
import sys
import tempfile
from collections.abc import Iterator

from treeward import __version__, files, locks, text, writers
from treeward.doctor import BROKEN, NOTE, OK, WARNING, Check
from treeward.errors import TreewardError
from treeward.migrate.treehouse import command_link
from treeward.process import confinement, table
from treeward.process.platform import landlock
from treeward.reaper import subreaper
from treeward.vcs import git, jj_version, layout

OLDEST_GIT = "2.39"
OLDEST_GIT_FOR_JJ = "2.41"  # jj fetches through git, with a flag that came then
_PATIENCE = 20


def programs() -> Iterator[Check]:
    yield Check("treeward", OK, f"{__version__} on Python {sys.version.split()[0]}, {sys.platform}")
    advice = f"install git {OLDEST_GIT} or later"
    try:
        said = _git_version()
    except (TreewardError, OSError) as error:
        yield Check("git", BROKEN, text.failure(error), advice)
        return
    if _is_older(said, OLDEST_GIT):
        yield Check("git", BROKEN, f"{said} is too old", advice)
    else:
        yield Check("git", OK, said)


def companions() -> Iterator[Check]:
    """Each is needed only by the commands that use it."""
    for program, lost in (("tmux", "no task can run in the background"), ("gh", "`pr` can only push")):
        if found := shutil.which(program):
            yield Check(program, OK, text.short_path(found))
        else:
            yield Check(program, NOTE, f"not installed, so {lost}")


def jj() -> Iterator[Check]:
    try:
        said = jj_version(_PATIENCE)
    except TreewardError as error:
        yield Check("jj", BROKEN, str(error), "install Jujutsu")
        return
    if _is_older(git_said := _git_version(), OLDEST_GIT_FOR_JJ):
        detail = f"{said} cannot fetch with {git_said}"
        yield Check("jj", BROKEN, detail, f"install git {OLDEST_GIT_FOR_JJ} or later")
    else:
        yield Check("jj", OK, said)


def _git_version() -> str:
    return git.run("/", "version", timeout=_PATIENCE)


def _is_older(version: str, than: str) -> bool:
    ours, theirs = ([int(part) for part in re.findall(r"\d+", each)[:2]] for each in (version, than))
    return ours < theirs


def processes() -> Iterator[Check]:
    table.place()
    if table.directory(os.getpid()) is None or table.read(os.getpid()) is None:
        raise TreewardError("treeward cannot read its own entry, so it cannot tell who is in a slot")
    source = "psutil" if table.PORTABLE else "/proc"
    yield Check("processes", OK, f"{text.count(len(table.pids()), 'process', 'processes')} seen in {source}")


def kernel() -> Iterator[Check]:
    if subreaper.begin():
        subreaper.end()
        yield Check("subreaper", OK, "orphans stay in the reaper's tree")
    else:
        yield Check("subreaper", NOTE, "absent: the reaper finds orphans by the tag in their environment")
    if _has_pidfd():
        yield Check("pidfd", OK, "a signal cannot reach a process that took over a pid")
    else:
        yield Check("pidfd", NOTE, "absent: a process's start time is checked just before each signal")
    if confinement.SEATBELT:
        obstacle = confinement.obstacle()
        yield Check("seatbelt", NOTE if obstacle else OK, obstacle or "treeward readonly can deny writes")
    elif (version := landlock.version()) >= landlock.TRUNCATE_VERSION:
        yield Check("landlock", OK, f"version {version}: treeward readonly can deny writes")
    else:
        yield Check("landlock", NOTE, "absent or older than Linux 6.2's: treeward readonly cannot run")


def _has_pidfd() -> bool:
    send = getattr(signal, "pidfd_send_signal", None)
    if table.PORTABLE or send is None:
        return False
    try:
        descriptor = os.open("/proc/self", os.O_RDONLY | os.O_DIRECTORY)
        try:
            send(descriptor, 0)
        finally:
            os.close(descriptor)
    except OSError:
        return False
    return True


def root(home: str, sample: str) -> Iterator[Check]:
    """`sample` is a file of the repository, which seeds would be cloned from, or ""."""
    nearest, shown = home, text.short_path(home)
    while not os.path.lexists(nearest):
        nearest = os.path.dirname(nearest)
    try:
        with tempfile.TemporaryDirectory(prefix=".treeward-doctor-", dir=nearest) as scratch:
            probe = f"{scratch}/probe"
            files.replace_file(probe, b"probe\n")
            first, second = locks.try_lock(probe), locks.try_lock(probe)
            for lock in filter(None, (first, second)):
                lock.release()
            clones = files.clone(sample or probe, f"{scratch}/clone")
            writer = _writer_lock(scratch, shown)
    except OSError as error:
        yield Check("root", BROKEN, f"cannot use {shown}: {error.strerror}", "mend it, or set another root")
        return
    if second or not first:
        yield Check("root", BROKEN, f"file locks do not hold in {shown}", "set a root on a local filesystem")
    else:
        yield Check("root", OK, f"{shown}, with {text.size(shutil.disk_usage(nearest).free)} free")
    yield writer
    if clones:
        yield Check("reflink", OK, "seeds and shared outputs are cloned")
    else:
        yield Check("reflink", NOTE, "absent under this root: seeds and shared outputs are copied")


def _writer_lock(scratch: str, shown: str) -> Check:
    """A slot and the checkout that doctor runs in may be on different filesystems."""
    places = {scratch: shown}
    if checkout := layout.root_of(os.getcwd()):
        places[checkout] = text.short_path(checkout)
    for directory, name in places.items():
        try:
            writers.probe(directory)
        except writers.Unsupported as error:
            detail = f"in {name}, {error}: the pool works, but the guard lets no agent write there"
            return Check("writer lock", WARNING, detail, "use a local filesystem for the guard")
        except OSError as error:
            detail = f"in {name}, it fails ({error.strerror}), so nobody can tell who writes there"
            return Check("writer lock", BROKEN, detail, "mend that filesystem's locking, or use another")
    return Check("writer lock", OK, "a checkout's writer can be seen")


def treehouse_link() -> Iterator[Check]:
    try:
        link = command_link.destination()
    except TreewardError:  # run as `python -m treeward`, with no command installed
        return
    if not command_link.is_ours(link):
        return
    if problem := command_link.path_problem():
        yield Check("treehouse", WARNING, f"{text.short_path(link)} runs treeward, but {problem}")
    else:
        yield Check("treehouse", OK, f"{text.short_path(link)} runs treeward")
