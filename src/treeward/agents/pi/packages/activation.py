"""Moving an installed Pi package to another released tag, with proof before and after."""

import contextlib
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from typing import Any, NamedTuple

from treeward import files, text
from treeward.agents.pi import settings
from treeward.agents.pi.packages import allowlist
from treeward.errors import TreewardError
from treeward.guard.session import Session
from treeward.guard.write_locks import WriteLock
from treeward.vcs import git

_TAG = r"v\d+\.\d+\.\d+"
_GIT_TIMEOUT = 30
_INSTALLER_FILES = ("node_modules/", "package-lock.json")  # Pi's own install leaves these in a checkout


class Request(NamedTuple):
    key: str
    version: str
    commit: str


class Plan(NamedTuple):
    """What the user confirms. If any of it changes, nothing is installed."""

    request: Request
    package: allowlist.Package
    directory: str
    settings: dict[str, Any]
    source: str
    commit: str
    ignored: list[str]

    @property
    def checkout(self) -> str:
        return os.path.join(self.directory, "git", self.package.repository)

    @property
    def settings_path(self) -> str:
        return os.path.join(self.directory, "settings.json")

    @property
    def new_source(self) -> str:
        return f"{self.source.rpartition('@')[0]}@{self.request.version}"

    def details(self) -> list[str]:
        deleted = [f"Pi will delete these ignored files: {text.some(self.ignored)}"] if self.ignored else []
        return [
            f"from: {self.source} ({self.commit})",
            f"to:   {self.new_source} ({self.request.commit})",
            f"This changes {self.checkout} and {self.settings_path}, and runs the package's install scripts.",
            *deleted,
        ]


def prepare(directory: str, request: Request) -> Plan:
    """Check that the request can be met without losing anything. Changes nothing."""
    if not re.fullmatch(_TAG, request.version, re.ASCII):
        raise TreewardError("version must be a tag of the form v1.2.3")
    if not re.fullmatch(r"[0-9a-f]{40}", request.commit):
        raise TreewardError("expectedCommit must be 40 lower-case hex digits")
    directory = files.real_path(directory)
    package = allowlist.find(directory, request.key)
    current = settings.read_object(os.path.join(directory, "settings.json"))
    source = _pinned_source(current, package)
    _require_no_duplicate(directory, current, package)
    checkout = os.path.join(directory, "git", package.repository)
    commit = _verified_commit(checkout, package)
    ignored = _require_clean(checkout)

    old_tag = source.rpartition("@")[2]
    tags = _remote_tags(checkout, old_tag, request.version)
    if (found := tags.get(request.version)) != request.commit:
        problem = f"is {found}, not {request.commit}" if found else "does not exist"
        raise TreewardError(f"the tag {request.version} of {package.repository} {problem}")
    # Pi resets the checkout, which would drop commits made there.
    if commit not in (tags.get(old_tag), request.commit):
        raise TreewardError(f"{text.short_path(checkout)} is at {commit}, which is not the tag {old_tag}")
    return Plan(request, package, directory, current, source, commit, ignored)


@contextlib.contextmanager
def write_locks(plan: Plan, session: Session) -> Iterator[None]:
    """Hold what the installer will change. A checkout that any session is editing is refused."""
    with contextlib.ExitStack() as held:
        held.enter_context(WriteLock(plan.checkout, session.writer))
        if (path := files.real_path(plan.settings_path)) not in session.files:
            held.enter_context(WriteLock(path, session.writer, file=True))
        yield


def install(plan: Plan, pi_command: list[str]) -> dict[str, object]:
    """Run Pi's own installer to its end, and return the evidence that it did what was asked."""
    # Output goes to a file, since a pipe would break the installer half way if Pi were killed.
    with tempfile.TemporaryFile() as log:
        status = subprocess.call(
            [*pi_command, "install", plan.new_source],
            cwd=plan.directory,
            env={**os.environ, "PI_CODING_AGENT_DIR": plan.directory, "GIT_TERMINAL_PROMPT": "0"},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        log.seek(max(0, log.seek(0, os.SEEK_END) - 1000))
        said = log.read().decode(errors="replace").strip()
    try:
        if status:
            raise TreewardError(f"pi install exited with {status}: {text.printable(said)}")
        _verify(plan)
    except TreewardError as error:
        raise TreewardError(
            f"activation failed: {error}\nNothing was rolled back, so do not reload Pi yet. "
            f"To go back, the user can run: {text.command('pi', 'install', plan.source)}"
        ) from None
    facts = {"package": plan.request.key, "source": plan.new_source, "commit": plan.request.commit}
    return {"status": "activated", **facts, "previousSource": plan.source, "next": "the user runs /reload"}


def _verify(plan: Plan) -> None:
    if (commit := _verified_commit(plan.checkout, plan.package)) != plan.request.commit:
        raise TreewardError(f"the checkout is at {commit}, not {plan.request.commit}")
    version = settings.read_object(os.path.join(plan.checkout, "package.json")).get("version")
    if f"v{version}" != plan.request.version:
        raise TreewardError(f"the package's manifest has version {version!r}, not {plan.request.version}")
    expected = [_repinned(entry, plan) for entry in plan.settings["packages"]]
    if settings.read_object(plan.settings_path) != {**plan.settings, "packages": expected}:
        raise TreewardError(f"{text.short_path(plan.settings_path)} did not change in just that one source")


def _repinned(entry: object, plan: Plan) -> object:
    if isinstance(entry, dict) and entry.get("source") == plan.source:
        return {**entry, "source": plan.new_source}
    return plan.new_source if entry == plan.source else entry


def _ref_in(url: str, repository: str) -> str | None:
    """The ref in a git source or URL of `repository`: "" if it has none, None if it is another's."""
    host, _, path = map(re.escape, repository.partition("/"))
    pattern = rf"(?:git:)?(?:(?:https|ssh|git)://)?(?:git@)?{host}[:/]{path}(?:\.git)?/?(?:[@#](.*))?"
    found = re.fullmatch(pattern, url.strip(), re.IGNORECASE)
    return found and (found[1] or "")


def _pinned_source(current: dict[str, Any], package: allowlist.Package) -> str:
    found = [
        source for source in settings.sources(current) if _ref_in(source, package.repository) is not None
    ]
    if len(found) != 1:
        raise TreewardError(f"Pi's settings must list {package.repository} once, not {len(found)} times")
    if not re.fullmatch(f".*@{_TAG}", found[0]):
        raise TreewardError(f"{text.printable(found[0])} is not pinned to a tag of the form v1.2.3")
    return found[0]


def _require_no_duplicate(directory: str, current: dict[str, Any], package: allowlist.Package) -> None:
    """Refuse if Pi would also load another copy, which could run in place of the tag."""
    copies = [path for name in package.mutable_paths if os.path.lexists(path := f"{directory}/{name}")]
    for source in (*settings.sources(current), *settings.sources(current, "extensions")):
        from_npm = f"{source}@".startswith(f"npm:{package.manifest_name}@")
        if from_npm or settings.package_name(settings.local_path(source, directory)) == package.manifest_name:
            copies.append(source)
    if copies:
        raise TreewardError(f"Pi also loads this package from {text.some(copies)}; the user must remove that")


def _verified_commit(checkout: str, package: allowlist.Package) -> str:
    shown = text.short_path(checkout)
    if not os.path.isdir(checkout) or _git(checkout, "rev-parse", "--show-toplevel") != checkout:
        raise TreewardError(f"{shown} is not a checkout of its own; the user must install the package first")
    if (
        _ref_in(_git(checkout, "config", "--default=", "--get", "remote.origin.url"), package.repository)
        != ""
    ):
        raise TreewardError(f"the origin of {shown} is not {package.repository}")
    if settings.package_name(checkout) != package.manifest_name:
        raise TreewardError(f"the manifest in {shown} does not name {text.printable(package.manifest_name)}")
    return _git(checkout, "rev-parse", "--verify", "HEAD")


def _require_clean(checkout: str) -> list[str]:
    """Returns the ignored files, which Pi's installer deletes."""
    options = ("--porcelain", "-z", "--no-renames", "--untracked-files=normal", "--ignored")
    status = _git(checkout, "--no-optional-locks", "status", *options, "--ignore-submodules=none")
    entries = [(entry[:2], entry[3:]) for entry in status.split("\0")[:-1]]
    entries = [(kind, name) for kind, name in entries if name not in _INSTALLER_FILES]
    changed = [name for kind, name in entries if kind != "!!"]
    # Status does not show edits to a file that is marked assume-unchanged or skip-worktree.
    changed += [line[2:] for line in _git(checkout, "ls-files", "-vz").split("\0")[:-1] if line[0] != "H"]
    if changed:
        raise TreewardError(
            f"{text.short_path(checkout)} has changes that Pi would erase: {text.some(changed)}"
        )
    return [name for _, name in entries]


def _remote_tags(checkout: str, *names: str) -> dict[str, str]:
    """The commit that each of these tags leads to at the origin."""
    patterns = [f"refs/tags/{name}{peeled}" for name in names for peeled in ("", "^{}")]
    lines = _git(checkout, "ls-remote", "origin", *patterns).splitlines()
    refs = {ref: commit for commit, _, ref in (line.partition("\t") for line in lines)}
    found = {name: refs.get(f"refs/tags/{name}^{{}}") or refs.get(f"refs/tags/{name}") for name in names}
    return {name: commit for name, commit in found.items() if commit}


def _git(checkout: str, *arguments: str) -> str:
    return git.run(checkout, *arguments, timeout=_GIT_TIMEOUT)
