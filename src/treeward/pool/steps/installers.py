"""The commands that `init` writes, and what decides a step's result besides the inputs that it names."""

import json
import os
import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from treeward import config, files
from treeward.config import Step
from treeward.pool.steps import patterns

# bun and uv would link to their caches, and a holder's edit would then reach every other checkout.
NODE = {
    "npm": "npm ci",
    "pnpm": "pnpm install --frozen-lockfile",
    "yarn": "yarn install --frozen-lockfile",
    "berry": "yarn install --immutable",
    "bun": "bun install --frozen-lockfile --backend=copyfile",
}
BUNDLER = "BUNDLE_FROZEN=true bundle install"
UV = "uv sync --locked --link-mode=copy"
UV_WORKSPACE = f"{UV} --all-packages"
# Poetry would install into any virtualenv that is active, or else into one that we cannot watch.
POETRY = "env -u VIRTUAL_ENV -u CONDA_PREFIX POETRY_VIRTUALENVS_IN_PROJECT=true poetry install"
_TOOLS = {command: tool for tool, command in NODE.items()}
_TOOLS |= {BUNDLER: "bundler", UV: "uv", UV_WORKSPACE: "uv", POETRY: "poetry"}

_NODE_SETTINGS = (
    *(".npmrc", ".yarnrc", ".yarnrc.yml", "bunfig.toml", "pnpm-workspace.yaml", ".pnpmfile.cjs"),
    *("patches", ".yarn/patches", ".nvmrc", ".node-version"),
)
_SETTINGS = {
    **dict.fromkeys(NODE, _NODE_SETTINGS),
    "uv": ("uv.toml", ".python-version"),
    "poetry": ("poetry.toml", ".python-version"),
    "bundler": (".ruby-version", ".bundle/config"),
}
# How each lock file names a local package that is copied, where a link would show its changes at once.
_COPIED = {
    "npm": (("package-lock.json", "npm-shrinkwrap.json"), rb'"resolved": "file:([^"]+)'),
    "pnpm": (("pnpm-lock.yaml",), rb"resolution: \{directory: '?([^,']+)"),
    "yarn": (("yarn.lock",), rb'@file:([^",:]+)'),
    "bun": (("bun.lock",), rb'@file:([^"]+)'),
    "uv": (("uv.lock",), rb'source = \{ directory = "([^"]+)'),
    "poetry": (("poetry.lock",), rb'develop = false\s(?:(?!\[\[).*\n)*?type = "directory"\s+url = "([^"]+)'),
}
_PYTHON = ("uv", "poetry")
_LIFECYCLE = ("preinstall", "install", "postinstall", "prepublish", "preprepare", "prepare", "postprepare")
_DEPENDENCIES = ("dependencies", "devDependencies", "optionalDependencies", "resolutions", "overrides")
_PRISMA = ("prisma.config.*", "**/*.prisma")


class Installer(NamedTuple):
    tool: str  # "" for a command that `init` does not write
    folder: str  # where it runs: "" or a path from the top of the checkout


def of(step: Step) -> Installer:
    found = re.match(r"cd ([\w@%+=:,./-]+|(?:'[^']*'|\"'\")+) && ", step.run)
    folder = config.inside_checkout(shlex.split(found[1])[0]) if found else ""
    return Installer(_TOOLS.get(step.run[found.end() if found else 0 :], ""), folder)


def is_shared(step: Step) -> bool:
    """Any other command may write its slot's port into what it makes."""
    return of(step).tool in (*NODE, "bundler") if step.shared is None else step.shared


def is_absent(root: str, step: Step) -> bool:
    """Whether the checkout lacks the project that the step is for, as another branch may."""
    tool, folder = of(step)
    return bool(tool or folder) and bool(step.inputs) and not patterns.expand(root, step.inputs)


def implied_inputs(root: str, step: Step) -> list[str]:
    """Found at each look, since a project gains such files long after its step was written."""
    tool, folder = of(step)
    found = patterns.expand(root, (os.path.join(folder, name) for name in _SETTINGS.get(tool, ())))
    if tool in NODE:
        for place, manifest in manifests(root, step):
            # npm links to a folder, unless its lock file says otherwise.
            paths = _file_packages(root, place, manifest)
            for path in paths if tool == "berry" else ():  # its lock file does not say where these are
                inner = _file_packages(root, path, read_manifest(f"{root}/{path}/package.json"))
                paths += [each for each in inner if each not in paths]
            found += (path for path in paths if tool != "npm" or os.path.isfile(f"{root}/{path}"))
            found += _read_by_scripts(root, place, manifest)
    return [*found, *_copied_packages(root, step)]


def _file_packages(root: str, place: str, manifest: dict[str, Any]) -> list[str]:
    local = (each for each in local_packages(manifest) if each.startswith("file:"))
    return _existing(root, place, [each.removeprefix("file:") for each in local])


def _copied_packages(root: str, step: Step) -> list[str]:
    """Unlike a manifest, the lock file also has those that other local packages need."""
    tool, folder = of(step)
    names, pattern = _COPIED.get(tool, ((), b""))
    locks = (files.read_if_plain(os.path.join(root, folder, name)) for name in names)
    return _existing(
        root, folder, [os.fsdecode(path) for lock in locks for path in re.findall(pattern, lock)]
    )


def outdate_builds(root: str, step: Step) -> None:
    """uv reuses its build of a local package, perhaps another task's, until a manifest's time changes."""
    for package in _copied_packages(root, step) if of(step).tool == "uv" else ():
        for name in ("pyproject.toml", "setup.py"):
            with suppress(OSError):
                os.utime(f"{root}/{package}/{name}")


def old_builds(root: str, step: Step) -> list[str]:
    """setuptools packs all that it finds in these, so a module would outlast its source."""
    packages = _copied_packages(root, step) if of(step).tool in _PYTHON else ()
    return [
        f"{package}/{path}"
        for package in packages
        for path in patterns.expand(f"{root}/{package}", ("build/lib", "build/lib.*", "build/bdist.*"))
    ]


def not_sources(step: Step) -> Callable[[str], bool]:
    """A local package may hold packages of its own, and what Python's tools leave when they build it."""
    built = () if of(step).tool in NODE else ("/.venv", "/build", ".egg-info")
    return lambda path: path.endswith(("/node_modules", "/.git", "/__pycache__", *built))


def manifests(root: str, step: Step) -> Iterator[tuple[str, dict[str, Any]]]:
    """The folder and content of each package.json among the step's inputs."""
    for path in patterns.expand(root, (each for each in step.inputs if each.endswith("package.json"))):
        yield os.path.dirname(path), read_manifest(f"{root}/{path}")


def read_manifest(path: str) -> dict[str, Any]:
    with suppress(ValueError, TypeError, RecursionError):
        return dict(json.loads(files.read_if_plain(path)))
    return {}


def local_packages(manifest: dict[str, Any]) -> list[str]:
    """The dependencies that are paths, each with its protocol."""
    versions = (version for kind in _DEPENDENCIES for version in _strings(manifest, kind).values())
    named = (f"file:{each}" if each.startswith(("./", "../")) else each for each in versions)
    return [each for each in named if each.startswith(("file:", "link:", "portal:"))]


def install_scripts(manifest: dict[str, Any]) -> list[str]:
    """Those that an install runs, and the project's other scripts that these call."""
    scripts = _strings(manifest, "scripts")
    names = [name for name in _LIFECYCLE if name in scripts]
    for name in names:
        names += [word for word in dict.fromkeys(_words(scripts[name])) if word in scripts.keys() - names]
    return [scripts[name] for name in names]


def _read_by_scripts(root: str, place: str, manifest: dict[str, Any]) -> list[str]:
    words = [word for script in install_scripts(manifest) for word in _words(script)]
    named = _existing(root, place, [word + ending for word in words for ending in ("", ".js")])
    found = [
        path for path in named if os.path.isfile(f"{root}/{path}") and "node_modules" not in path.split("/")
    ]
    code = b" ".join([*map(os.fsencode, words), *(files.read_if_plain(f"{root}/{path}") for path in found)])
    if re.search(rb"dotenv|(?<![\w)])\.env\b", code):
        found += patterns.expand(root, (os.path.join(place, each) for each in (".env", ".env.*")))
    # Prisma's client generates itself as it is installed, with no script of the project's.
    if "prisma" in words or any("@prisma/client" in _strings(manifest, kind) for kind in _DEPENDENCIES):
        found += patterns.expand(root, (os.path.join(place, each) for each in _PRISMA))
    return found


def _words(script: str) -> list[str]:
    return re.findall(r"[^\s\"'=;&|<>()\0]+", script)


def _strings(manifest: dict[str, Any], key: str) -> dict[str, str]:
    table = manifest.get(key)
    return (
        {name: each for name, each in table.items() if isinstance(each, str)}
        if isinstance(table, dict)
        else {}
    )


def _existing(root: str, place: str, paths: list[str]) -> list[str]:
    inside = (config.inside_checkout(os.path.normpath(os.path.join(place, path))) for path in paths)
    return [
        path
        for path in inside
        if path and not files.within(place, path) and os.path.lexists(f"{root}/{path}")
    ]
