"""The steps that a repository's lock files call for."""

import json
import os
import re
import shlex
import tomllib
from collections.abc import Iterator
from contextlib import suppress

from treeward import config, files
from treeward.config import Step
from treeward.pool.pool import SlotPool
from treeward.pool.steps import patterns

# A repository that has changed tools often keeps the old lock file, so the likeliest comes first.
_NODE = {
    "pnpm-lock.yaml": "pnpm",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "yarn.lock": "yarn",
    "npm-shrinkwrap.json": "npm",
    "package-lock.json": "npm",
}
_NAMES = (*_NODE, "uv.lock", "poetry.lock", "Cargo.lock", "go.sum", "Gemfile.lock")
# bun and uv would link to their caches, and a holder's edit would then come back with every install.
_NODE_COMMANDS = {
    "npm": "npm ci",
    "pnpm": "pnpm install --frozen-lockfile",
    "yarn": "yarn install --frozen-lockfile",
    "bun": "bun install --frozen-lockfile --backend=copyfile",
}
_BERRY_COMMAND = "yarn install --immutable"
_BUNDLER = "BUNDLE_FROZEN=true bundle install"
_UV = "uv sync --locked --link-mode=copy"
# Poetry would install into any virtualenv that is active, or else into one that we cannot watch.
_POETRY = "env -u VIRTUAL_ENV -u CONDA_PREFIX POETRY_VIRTUALENVS_IN_PROJECT=true poetry install"
_NODE_SETTINGS = (".npmrc", ".yarnrc", ".yarnrc.yml", "bunfig.toml", "pnpm-workspace.yaml", ".pnpmfile.cjs")
_NODE_EXTRAS = (*_NODE_SETTINGS, "patches", ".yarn/patches", ".nvmrc", ".node-version")
_BERRY = (".pnp.cjs", ".pnp.loader.mjs", ".yarn/cache", ".yarn/unplugged", ".yarn/install-state.gz")
_NOT_PROJECTS = ("node_modules", "vendor", "third_party", "test", "tests", "testdata", "example", "examples")


def is_installer(command: str) -> bool:
    """Whether it is one that `init` writes, and so installs the same packages in every slot."""
    plain = re.sub(r"^cd (?:[\w@%+=:,./-]+|'[^']*') && ", "", command)
    return plain in (*_NODE_COMMANDS.values(), _BERRY_COMMAND, _BUNDLER)


def find(pool: SlotPool) -> list[str]:
    """The lock files at the top of the main checkout and one level down. Slots lack the ignored ones."""
    root = pool.repo or pool.store
    inner = (name for name in sorted(files.names_in(root)) if name[0] != "." and name not in _NOT_PROJECTS)
    projects = [
        f"{name}/"
        for name in inner
        if files.is_directory(f"{root}/{name}") and not os.path.lexists(f"{root}/{name}/.git")
    ]
    paths = (prefix + name for prefix in ("", *projects) for name in _NAMES)
    found = [path for path in paths if os.path.isfile(f"{root}/{path}")]
    manifest = "".join(f"/{name}\n/*/{name}\n" for name in _NAMES).encode()
    ignored = pool.repository.seed_paths(manifest) if found else []
    return [path for path in found if path not in ignored]


def suggest(pool: SlotPool) -> list[Step]:
    root, found = pool.repo or pool.store, find(pool)
    steps = []
    if pool.traits.has_submodules and os.path.isfile(f"{root}/.gitmodules"):
        steps.append(Step("git submodule update --init --recursive", (".gitmodules",), ()))
    for directory in dict.fromkeys(map(os.path.dirname, found)):
        names = [os.path.basename(path) for path in found if os.path.dirname(path) == directory]
        steps += (_moved(step, directory) for step in _steps_in(f"{root}/{directory}", names))
    return steps


def _moved(step: Step, directory: str) -> Step:
    if not directory:
        return step
    inputs, outputs = (
        tuple(f"{directory}/{path}" for path in each or ()) for each in (step.inputs, step.outputs)
    )
    return Step(f"cd {shlex.quote(f'./{directory}')} && {step.run}", inputs, outputs)


def _steps_in(root: str, names: list[str]) -> Iterator[Step]:
    if node := [name for name in names if name in _NODE]:
        yield _node(root, node)
    if "uv.lock" in names:
        members = (f"{member}/pyproject.toml" for member in _uv_members(root))
        extras = patterns.expand(root, ("uv.toml", ".python-version"))
        yield Step(_UV, ("uv.lock", "pyproject.toml", *members, *extras), (".venv",))
    elif "poetry.lock" in names:
        extras = patterns.expand(root, ("poetry.toml", ".python-version"))
        yield Step(_POETRY, ("poetry.lock", "pyproject.toml", *extras), (".venv",))
    if "Cargo.lock" in names:
        yield Step("cargo fetch --locked", ("Cargo.lock", "Cargo.toml"), ())
    if "go.sum" in names:
        yield Step("go mod download", ("go.sum", "go.mod"), ())
    if "Gemfile.lock" in names:
        inputs = ("Gemfile.lock", "Gemfile", *patterns.expand(root, [".ruby-version"]))
        yield Step(_BUNDLER, inputs, ("vendor/bundle",))


def _node(root: str, names: list[str]) -> Step:
    manifest = {}
    with suppress(ValueError, TypeError):
        manifest = dict(json.loads(_text(f"{root}/package.json")))
    declared = str(manifest.get("packageManager")).partition("@")[0]
    lock = next((name for name in names if _NODE[name] == declared), names[0])
    members = manifest.get("workspaces")
    members = members.get("packages") if isinstance(members, dict) else members
    members = _inside(_pnpm_members(root) if _NODE[lock] == "pnpm" else members)
    inputs = (lock, "package.json", *(f"{member}/package.json" for member in members))
    inputs += tuple(patterns.expand(root, _NODE_EXTRAS))
    outputs = ("node_modules", *(f"{member}/node_modules" for member in members))
    if lock == "yarn.lock" and re.search(r"(?m)^__metadata:", _text(f"{root}/{lock}")):
        return Step(_BERRY_COMMAND, inputs, (*outputs, *_BERRY))
    return Step(_NODE_COMMANDS[_NODE[lock]], inputs, outputs)


def _pnpm_members(root: str) -> list[str]:
    content = re.sub(r"(?m)(^|\s)#.*", "", _text(f"{root}/pnpm-workspace.yaml"))
    found = re.search(r"(?m)^packages:\s*(\[[^\]]*\]|(?:\s*-.*)+)", content)
    items = re.split(r"[,\n]", found[1].strip("[]")) if found else []
    return [item.strip().removeprefix("-").strip().strip("'\"") for item in items]


def _uv_members(root: str) -> list[str]:
    try:
        return _inside(tomllib.loads(_text(f"{root}/pyproject.toml"))["tool"]["uv"]["workspace"]["members"])
    except (ValueError, KeyError, TypeError):
        return []


def _inside(members: object) -> list[str]:
    listed = members if isinstance(members, list) else []
    found = (config.inside_checkout(each) for each in listed if isinstance(each, str) and each[:1] != "!")
    return list(dict.fromkeys(filter(None, found)))


def _text(path: str) -> str:
    return (files.read_bytes(path) or b"").decode("utf-8-sig", "replace")
