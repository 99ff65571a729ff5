"""What is known at one point of a command line, and what has been found so far."""

import os

from treeward import files
from treeward.guard.shell import acts, table
from treeward.guard.shell.classification import READS, UNKNOWN, WRITES
from treeward.guard.shell.effects import values
from treeward.guard.shell.effects.values import TEXT
from treeward.guard.shell.syntax.limits import Budget

CULPRIT_LENGTH = 120
LONGEST_VALUE = 4096
MOST_PLACES = 32

Picker = tuple[tuple[str, ...], ...]  # the commands of a pipeline that prints pids


class Findings:
    def __init__(self) -> None:
        self.effect = READS
        self.culprit = ""
        self.reason = ""
        self.targets: dict[str, None] = {}
        self.removals: dict[str, None] = {}
        self.acts: list[list[object]] = []

    def note(self, effect: str, culprit: str, reason: str) -> None:
        """Record a finding, unless an earlier one is at least as bad."""
        if effect != READS and self.effect not in (WRITES, effect):
            self.effect, self.culprit, self.reason = effect, _shown(culprit), values.readable(reason[:200])

    def adopt(self, other: "Findings") -> None:
        """Take over what another command changes, but not its effect."""
        self.targets |= other.targets
        self.removals |= other.removals
        self.acts += other.acts


def _shown(source: str) -> str:
    shown = source.strip()
    return values.readable(shown if len(shown) <= CULPRIT_LENGTH else shown[: CULPRIT_LENGTH - 3] + "...")


class Place:
    """A working directory, None if it is computed. `chosen` says that the command itself went there."""

    def __init__(self, path: str | None, chosen: bool = True) -> None:
        self.path = path
        self.chosen = chosen


class Shell:
    def __init__(self, cwd: str) -> None:
        self.budget = Budget()
        self.findings = Findings()
        self.controls: dict[tuple[str | None, ...], None] = {}
        self.source = ""  # the command that is being judged
        self.globs: dict[str, list[str]] = {}  # the patterns behind each value that its globs gave
        self.input: str | None = None  # its standard input, where the text shows it
        self.reads_names = False  # each line of that input is a path or an id, and so not an option
        self.picks: dict[Picker, None] = {}  # the pickers whose output is in its words
        self.upstream: dict[Picker, None] = {}  # and in its standard input
        self.picked: dict[str, dict[Picker, None]] = {}  # and in each variable
        self.perhaps = 0  # above 0 where it is one of several alternatives
        self.written: dict[str, str] = {}  # the files that output has gone to, with their text if it is shown
        self.suspects = 0  # how many of the programs so far were no readers
        self.as_root = False
        self.staged = False  # an earlier call of git has given `git stash` something to save
        self.place = Place(cwd, chosen=False)
        self.previous = Place(None)
        self.pushed: tuple[Place, ...] = ()
        self.also_changes: tuple[str, ...] = ()  # directories that the program is pointed at
        self.variables: dict[str, str] = {}
        self.frozen: set[str] = set()  # read-only variables, which keep their value when assigned
        self.history: list[tuple[str, str | None]] = []  # each assignment, with the value that it replaced
        # `place` assumes that each cd works. These are all the directories that the shell could be in.
        self._places: set[str] | None = {cwd}
        self._holds: dict[tuple[str, str], bool] = {}

    def run_script(self, text: str, portable: bool = False) -> None:
        """Judge shell code as if it stood here."""
        raise NotImplementedError

    def run_command(self, argv: list[str]) -> None:
        """Judge a program and its arguments as if they stood here."""
        raise NotImplementedError

    def spelled(self, words: list[str]) -> list[str]:
        """The command's words, with our own variables in place of those that it inherits."""
        raise NotImplementedError

    def from_file(self, argv: list[str]) -> dict[Picker, None]:
        """A picker that reads a file, unless the command line has written that file itself."""
        words = [pattern for word in self.spelled(argv) for pattern in self.globs.get(word, [word])]
        if any(self.absolute(word) in self.written for word in words[1:]):
            return {}
        return {((acts.FROM_FILE, self.place.path or ""), tuple(words)): None}

    def act(self, kind: str, *details: object) -> None:
        """Note something that the command does to what agents share."""
        self.budget.spend(5)
        self.findings.acts.append([kind, self.place.path or "", _shown(self.source), *details])

    def doubt(self, reason: str, culprit: str = "") -> None:
        self.findings.note(UNKNOWN, culprit or self.source, reason)

    def runs(self, effect: str, reason: str) -> None:
        """Note a program that may change the directory that it runs in."""
        self.findings.note(effect, self.source, reason)
        self.suspects += 1
        if self.place.chosen:
            self.target(".")
        for directory in self.also_changes:
            self.target(directory)

    def output(self, path: str, reason: str, culprit: str = "") -> None:
        """Note that output goes to `path`."""
        if path not in table.SINKS:
            self.written[self.absolute(path) or ""] = ""
            self.findings.note(WRITES, culprit or self.source, reason)
            self.target(path)

    def target(self, value: str, follow: bool = True) -> None:
        """Note a changed path. Without `follow`, a symlink is itself changed, not what it points to."""
        if not values.is_literal(value):
            directory, slash, _ = values.literal_prefix(value).rpartition("/")
            value = directory + slash
        if not value or value in table.SINKS or (path := self.absolute(value)) is None:
            return
        self.budget.spend(5, len(path) * 4)
        if not follow and not value.endswith("/") and os.path.islink(path):
            path = os.path.dirname(path)
        tidy = os.path.normpath(path)
        crosses_link = ".." in path.split("/") and files.real_path(tidy) != files.real_path(path)
        self.findings.targets[path if crosses_link else tidy] = None

    def removal(self, value: str) -> None:
        for pattern in self.globs.get(value, [value]):
            if pattern and (path := self.absolute(pattern)):
                self.budget.spend()
                self.findings.removals[os.path.normpath(path)] = None

    def absolute(self, value: str) -> str | None:
        base = "/" if value.startswith("/") else self.place.path
        if base is None or not values.is_literal(value) or len(value) > LONGEST_VALUE:
            return None
        return os.path.join(base, value)

    def change_directory(self, value: str, logical: bool = False) -> None:
        """`logical` is the shell's own cd, whose `..` undoes a symlink."""
        path = self.absolute(value)
        if path is not None and len(path) > LONGEST_VALUE:
            path = None
        self.previous, self.place = self.place, Place(os.path.normpath(path) if path and logical else path)
        if self._places is None or path is None or len(self._places) > MOST_PLACES:
            self._places = None
            return
        self.budget.spend(len(self._places), len(path) * 4)
        reached = {os.path.join(place, value) for place in self._places}
        self._places |= set(filter(os.path.isdir, {*map(os.path.normpath, reached), files.real_path(path)}))

    def may_hold(self, prefix: str) -> bool:
        """Whether the working directory may have an entry whose name starts with `prefix`."""
        if self._places is None:
            return True
        for place in self._places:
            if (place, prefix) not in self._holds:
                self._holds[place, prefix] = _holds(place, prefix)
        return any(self._holds[place, prefix] for place in self._places)

    def value(self, name: str) -> str:
        if name in self.variables:
            return self.variables[name]
        if name == "HOME":
            return os.path.expanduser("~")
        if name == "PWD":
            return self.place.path or "/" + values.NAME
        if name == "TREEWARD_MAIN":
            return os.environ.get(name) or TEXT
        return table.KNOWN_VARIABLES.get(name, TEXT)

    def assign(self, name: str, value: str, exported: bool = False) -> None:
        if not table.is_harmless_variable(name, value, exported):
            self.doubt(f"setting {name} can change what commands do")
        elif values.has_subscript_code(value):
            self.doubt("a shell may run the command in this subscript")
        self.remember(name, TEXT if name in self.frozen else value)

    def remember(self, name: str, value: str) -> None:
        self.history.append((name, self.variables.get(name)))
        self.variables[name] = value if len(value) <= LONGEST_VALUE else TEXT

    def blur(self, since: int) -> None:
        """Treat each assignment in the history from index `since` on as one that may not have run."""
        seen: dict[str, list[str]] = {}
        self.budget.spend(len(self.history) - since)
        for name, old in self.history[since:]:
            inherited = (
                TEXT if name.isupper() else ""
            )  # only upper-case names are expected in the environment
            seen.setdefault(name, [self.variables[name]]).append(inherited if old is None else old)
        for name, candidates in seen.items():
            self.variables[name] = values.either(candidates)

    def subshell(self) -> "Subshell":
        return Subshell(self)


def _holds(directory: str, prefix: str) -> bool:
    try:
        return any(name.startswith(prefix) for name in os.listdir(directory))
    except OSError:
        return False  # the shell cannot list it either


class Subshell:
    """A block whose assignments and directory changes end with it."""

    def __init__(self, shell: Shell) -> None:
        self.shell = shell
        self.saved = (shell.place, shell.previous, shell.pushed, len(shell.history))

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        shell = self.shell
        shell.place, shell.previous, shell.pushed, assignments = self.saved
        while len(shell.history) > assignments:
            name, old = shell.history.pop()
            if old is None:
                del shell.variables[name]
            else:
                shell.variables[name] = old
