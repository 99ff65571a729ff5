"""Settings: variables over the repository's file over the user's file, merged key by key."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

from treeward import files, text
from treeward.errors import TreewardError

FILE_NAMES = ("treeward.toml", "treehouse.toml")
HOOKS = ("post_create", "task_start", "task_end", "pre_return", "pre_destroy", "pre_land", "on_attention")
MAX_FILE_SIZE = 1 << 20

Hooks = dict[str, list[str]]
Agents = dict[str, list[str]]  # the words of each one's command


class Step(NamedTuple):
    run: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...] | None = None  # None if they are not named, and empty if there are none
    shared: bool | None = None  # whether its outputs are the same in every slot; None if it does not say
    parallel: bool | None = None  # it may run beside the steps next to it that say the same


class Config(NamedTuple):
    max_trees: int = 16
    root: str = ""
    base_branch: str = ""
    remote: str = ""
    unique_leaf: bool = False
    worktree_path: str = ""
    apfs_sharing: str = "off"
    vcs: str = "git"
    fetch_timeout: float = 120
    spare: tuple[str, ...] = ()
    caches: tuple[str, ...] = ()
    guard_start: str = "lazy"
    guard_reading_tools: tuple[str, ...] = ()
    guard_writing_tools: tuple[str, ...] = ()
    keep_ready: int = 0
    max_shared_gb: float = 10
    land_style: str = "rebase"
    branch_prefix: str = ""
    agent: str = ""
    max_working: int = 0  # 0 for no limit
    notify: bool = True
    user_agents: Agents | None = None
    repo_agents: Agents | None = None
    user_env: dict[str, str] | None = None
    repo_env: dict[str, str] | None = None
    user_steps: tuple[Step, ...] = ()
    repo_steps: tuple[Step, ...] = ()
    user_hooks: Hooks | None = None
    repo_hooks: Hooks | None = None
    sources: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def steps(self) -> tuple[Step, ...]:
        """Trusted or not."""
        return self.user_steps + self.repo_steps

    @property
    def local_style(self) -> str:
        """How `land` goes about it, even for a team that merges pull requests."""
        return "rebase" if self.land_style == "pr" else self.land_style

    def has_hook(self, hook: str) -> bool:
        return any((hooks or {}).get(hook) for hooks in (self.user_hooks, self.repo_hooks))


class _Kind(NamedTuple):
    description: str
    accepts: Callable[[Any], bool]
    parse: Callable[[str], object] = str


def _one_of(*choices: str) -> _Kind:
    return _Kind(f"one of {', '.join(choices)}", lambda value: value in choices)


def parse_switch(word: str) -> bool:
    if word.lower() not in ("1", "t", "true", "0", "f", "false"):
        raise ValueError(word)
    return word.lower() in ("1", "t", "true")


_TEXT = _Kind("a string", lambda value: isinstance(value, str) and "\0" not in value)
_TEXTS = _Kind(
    "a list of strings",
    lambda value: isinstance(value, list) and all(map(_TEXT.accepts, value)),
    lambda word: word.split(","),
)
_SWITCH = _Kind("true or false", lambda value: isinstance(value, bool), parse_switch)
_COUNT = _Kind("a whole number, 0 or more", lambda value: type(value) is int and value >= 0, int)
_KINDS = {
    "max_trees": _Kind("a whole number above 0", lambda value: type(value) is int and value > 0, int),
    "root": _TEXT,
    "base_branch": _TEXT,
    "remote": _TEXT,
    "unique_leaf": _SWITCH,
    "worktree_path": _TEXT,
    "apfs_sharing": _one_of("off", "fresh"),
    "vcs": _one_of("git", "jj"),
    "fetch_timeout": _Kind(
        "a number of seconds from 0 to 86400",
        lambda value: type(value) in (int, float) and 0 < value <= 86400,
        float,
    ),
    "spare": _TEXTS,
    "caches": _Kind(
        "a list of patterns such as out/ or *.bin, none of which starts with !",
        lambda value: _TEXTS.accepts(value) and not any(each.startswith("!") for each in value),
        _TEXTS.parse,
    ),
    "keep_ready": _COUNT,
    "max_shared_gb": _Kind(
        "a number from 0 to 1000000", lambda value: type(value) in (int, float) and 0 <= value <= 1e6, float
    ),
    "land_style": _one_of("rebase", "squash", "merge", "pr"),
    "branch_prefix": _TEXT,
    "agent": _TEXT,
    "max_working": _COUNT,
    "notify": _SWITCH,
    "agents": _Kind("a table for each agent, under [agents.NAME]", lambda value: isinstance(value, dict)),
    "env": _Kind("a table of variables, under [env]", lambda value: isinstance(value, dict)),
    "prepare": _Kind(
        "a list of steps, each under its own [[prepare]]",
        lambda value: isinstance(value, list) and all(isinstance(each, dict) for each in value),
    ),
    "guard.start": _one_of("lazy", "plan", "implement"),
    "guard.reading_tools": _TEXTS,
    "guard.writing_tools": _TEXTS,
    **{f"hooks.{hook}": _TEXTS for hook in HOOKS},
}


def variable(name: str) -> str:
    """`TREEWARD_<name>`, else treehouse's variable of that name. Empty counts as unset."""
    return os.environ.get(f"TREEWARD_{name}") or os.environ.get(f"TREEHOUSE_{name}", "")


def user_directory() -> str:
    return os.path.join(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "treeward")


def load(repo_root: str | None) -> Config:
    """The settings in force for the repository whose main checkout is `repo_root`, if any."""
    user_paths = [f"{user_directory()}/config.toml", os.path.expanduser("~/.config/treehouse/config.toml")]
    repo_paths = [os.path.join(repo_root, name) for name in FILE_NAMES] if repo_root else []
    values: dict[str, Any] = {}
    sources, warnings = [], []
    for owner, paths in (("user", user_paths), ("repo", repo_paths)):
        path = next(filter(os.path.exists, paths), None)
        if path is None:
            continue
        sources.append(path)
        for key, value in _read(path).items():
            if key not in _KINDS:
                warnings.append(_misspelt(key, path))
            elif not _KINDS[key].accepts(value):
                raise TreewardError(f"{text.short_path(path)}: {key} must be {_KINDS[key].description}")
            elif key == "prepare":
                where = f"{text.short_path(path)}: [[prepare]] step"
                steps = (_step(table, f"{where} {number}") for number, table in enumerate(value, 1))
                values[f"{owner}_steps"] = tuple(steps)
            elif key in ("agents", "env"):
                read = _agent if key == "agents" else _setting_of_variable
                where = f"{text.short_path(path)}: {key}."
                values[f"{owner}_{key}"] = {name: read(name, each, where) for name, each in value.items()}
            elif key.startswith("hooks."):
                values.setdefault(f"{owner}_hooks", {})[key.removeprefix("hooks.")] = value
            elif value != "":
                values[key.replace(".", "_")] = value
    values |= _variables()
    values |= {key: tuple(value) for key, value in values.items() if isinstance(value, list)}
    return Config(**values, sources=tuple(sources), warnings=tuple(warnings))


def _agent(name: str, table: Any, where: str) -> list[str]:
    import shlex

    where += text.printable(name)
    if not isinstance(table, dict) or table.keys() != {"command"}:
        raise TreewardError(f'{where} must have one key, such as command = "claude --model opus"')
    try:
        words = shlex.split(table["command"]) if _TEXT.accepts(table["command"]) else table["command"]
    except ValueError:
        raise TreewardError(f"{where}: command has a quote that is not closed") from None
    if not (_TEXTS.accepts(words) and words and words[0]):
        raise TreewardError(f"{where}: command must be a command line, or a list of its words")
    return list(words)


def _setting_of_variable(name: str, value: Any, where: str) -> str:
    where += text.printable(name)
    if name in _KINDS:
        raise TreewardError(f"{where} is a setting, and no variable; move it above [env]")
    if not (name.isascii() and name.isidentifier()):
        raise TreewardError(f"{where} is no name for a variable; use letters, digits and _")
    if name.startswith(("TREEWARD_", "TREEHOUSE_")):
        raise TreewardError(f"{where} cannot be set there, since such names are treeward's own")
    if isinstance(value, int):
        return str(value).lower()
    if not _TEXT.accepts(value):
        raise TreewardError(f'{where} must be a string, such as "$TREEWARD_PORT"')
    for part in value.replace("$$", "").split("${")[1:]:
        if "}" not in part or not part.partition("}")[0].isidentifier():
            raise TreewardError(f"{where} can use only $NAME and ${{NAME}}; write $$ for a dollar sign")
    return str(value)


def _step(table: dict[str, Any], where: str) -> Step:
    for key in table.keys() - Step._fields:
        advice = (
            "move it above the first [[prepare]]"
            if key in _KINDS
            else "it takes run, inputs, outputs, shared and parallel"
        )
        raise TreewardError(f"{where} has the unknown key {text.printable(key)}; {advice}")
    if not _TEXT.accepts(table.get("run")) or not table["run"].strip():
        raise TreewardError(f'{where}: run must be a command, such as "npm ci"')
    inputs = _patterns(table.get("inputs"), f"{where}: inputs", "package-lock.json")
    switches = {key: table[key] for key in ("shared", "parallel") if key in table}
    for key, value in switches.items():
        if not _SWITCH.accepts(value):
            raise TreewardError(f"{where}: {key} must be true or false")
    if "outputs" not in table:
        if switches.get("parallel"):
            raise TreewardError(f"{where}: a parallel step must name its outputs, or say outputs = []")
        return Step(table["run"], inputs, **switches)
    outputs = _patterns(table["outputs"], f"{where}: outputs", "node_modules")
    if any(not pattern.strip("*/") for pattern in outputs):
        raise TreewardError(f"{where}: outputs must name what the step makes, and not the whole checkout")
    return Step(table["run"], inputs, outputs, **switches)


def _patterns(value: Any, where: str, example: str) -> tuple[str, ...]:
    if not _TEXTS.accepts(value):
        raise TreewardError(f'{where} must be a list of paths or globs, such as ["{example}"]')
    for pattern in value:
        if pattern.startswith("!"):
            raise TreewardError(f"{where} cannot leave paths out with !, as {pattern!r} does")
        if not inside_checkout(pattern):
            raise TreewardError(f"{where} must be relative paths inside the checkout, not {pattern!r}")
    return tuple(map(inside_checkout, value))


def inside_checkout(pattern: str) -> str:
    """The path or glob in its plain form, or "" unless it names something among a checkout's files."""
    parts = [part for part in pattern.split("/") if part not in ("", ".")]
    outside = pattern.startswith(("/", "~")) or not {"..", ".git", ".jj"}.isdisjoint(parts)
    return "" if outside else "/".join(parts)


def _read(path: str) -> dict[str, Any]:
    """The file's values by dotted key."""
    import tomllib

    if not os.path.isfile(path) or os.path.getsize(path) > MAX_FILE_SIZE:
        raise TreewardError(f"{text.short_path(path)} must be a regular file of at most 1 MiB")
    try:
        table = tomllib.loads((files.read_bytes(path) or b"").decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise TreewardError(f"{text.short_path(path)} is not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise TreewardError(f"{text.short_path(path)} is not valid TOML: {error}") from None
    values: dict[str, Any] = {}
    for key, value in table.items():
        if isinstance(value, dict) and key not in _KINDS:
            values |= {f"{key}.{inner}": inner_value for inner, inner_value in value.items()}
        else:
            values[key] = value
    return values


def _variables() -> dict[str, Any]:
    values = {}
    for key, kind in _KINDS.items():
        field = key.replace(".", "_")
        if field not in Config._fields or not (word := variable(field.upper())):
            continue
        try:
            values[field] = kind.parse(word)
            if not kind.accepts(values[field]):
                raise ValueError(word)
        except ValueError:
            ours = f"TREEWARD_{field.upper()}"
            name = ours if os.environ.get(ours) else f"TREEHOUSE_{field.upper()}"
            raise TreewardError(f"{name} must be {kind.description}, not {word!r}") from None
    return values


def _misspelt(key: str, path: str) -> str:
    import difflib

    # A key written below the wrong [table] is as likely as a typing slip.
    close = difflib.get_close_matches(key.rpartition(".")[2], _KINDS, 1)
    close = difflib.get_close_matches(key, _KINDS, 1, 0.85) or close
    advice = f"; did you mean {close[0]}?" if close else ""
    return f"{text.short_path(path)}: unknown key {text.printable(key)} is ignored{advice}"
