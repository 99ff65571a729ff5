"""The steps that a repository's lock files call for."""

import os
import re
import shlex
import tomllib
from collections.abc import Iterator

from treeward import config, files
from treeward.config import Step
from treeward.pool.ignored.caches import MARKERS
from treeward.pool.pool import SlotPool
from treeward.pool.steps import installers, patterns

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
_BERRY = (".pnp.cjs", ".pnp.loader.mjs", ".yarn/cache", ".yarn/unplugged", ".yarn/install-state.gz")
_NOT_PROJECTS = (
    *("node_modules", "vendor", "third_party", "test", "tests", "testdata", "example", "examples"),
    *("fixtures", "__fixtures__", "__tests__", "samples", "template", "templates"),
)
_IN_PYTHON_LOCK = re.compile(r'(?:\b(?:directory|editable|path)|^url) = "(\.\./[^"]*)"', re.MULTILINE)
# Scripts that touch nothing outside their own project.
_SELF_CONTAINED = re.compile(
    r"(npx )?(husky( install)?|patch-package|prisma generate|nuxt prepare|svelte-kit sync)"
)


def find(pool: SlotPool, depth: int = 1) -> list[str]:
    """The lock files of the main checkout, down to `depth` folders. Slots lack the ignored ones."""
    root, found = pool.repo or pool.store, list[str]()
    for directory, inner, names in os.walk(root):
        prefix = f"{directory}/"[len(root) + 1 :]
        is_project = not prefix or {".git", ".jj", *MARKERS}.isdisjoint([*inner, *names])
        goes_on = is_project and prefix.count("/") < depth
        inner[:] = sorted(name for name in inner if goes_on and name[0] != "." and name not in _NOT_PROJECTS)
        found += (prefix + name for name in _NAMES if is_project and name in names)
    ignored = (
        pool.repository.seed_paths("".join(f"/{path}\n" for path in found).encode(errors="replace"))
        if found
        else []
    )
    return [path for path in found if path not in ignored]


def suggest(pool: SlotPool) -> list[Step]:
    root, found = pool.repo or pool.store, find(pool, depth=100)
    first, steps = [], list[Step]()
    if pool.traits.has_submodules and os.path.isfile(f"{root}/.gitmodules"):
        first.append(Step("git submodule update --init --recursive", (".gitmodules",), ()))
    for directory in dict.fromkeys(map(os.path.dirname, found)):
        names = [os.path.basename(path) for path in found if os.path.dirname(path) == directory]
        for step in (_moved(each, directory) for each in _steps_in(f"{root}/{directory}", names)):
            if not any(_is_member(root, step, earlier) for earlier in steps):
                steps.append(step._replace(shared=installers.of(step).tool in installers.NODE or None))
    needs = {step: _needed(root, step, steps) for step in steps}
    steps = _after_their_needs(needs)
    apart = [step for step in steps if not needs[step] and _is_independent(root, step, steps)]
    if len({installers.of(step).folder for step in apart}) < 2:
        return [*first, *steps]
    return [
        *first,
        *(step._replace(parallel=True) for step in apart),
        *(each for each in steps if each not in apart),
    ]


def outside_packages(pool: SlotPool, steps: list[Step]) -> list[str]:
    """The local packages that lie beside the main checkout, and so beside no slot."""
    paths = (path for step in steps for path in _local_packages(pool.repo or pool.store, step))
    return [path for path in dict.fromkeys(paths) if path.split("/")[0] == ".."]


def _local_packages(root: str, step: Step) -> list[str]:
    """As paths from the top of the checkout."""
    tool, folder = installers.of(step)
    if tool in installers.NODE:
        manifests = installers.manifests(root, step)
        named = [
            (place, each.partition(":")[2])
            for place, read in manifests
            for each in installers.local_packages(read)
        ]
    else:
        named = [(folder, each) for each in _IN_PYTHON_LOCK.findall(_text(f"{root}/{step.inputs[0]}"))]
    return [os.path.normpath(os.path.join(place, path)) for place, path in named]


def _needed(root: str, step: Step, steps: list[Step]) -> list[Step]:
    """Installing a local package may run its scripts, which need that project's own packages."""
    paths = _local_packages(root, step) if installers.of(step).tool in installers.NODE else []
    return [each for each in steps if each != step and (installers.of(each).folder or ".") in paths]


def _after_their_needs(needs: dict[Step, list[Step]]) -> list[Step]:
    waiting, ordered = list(needs), list[Step]()
    while waiting:
        ready = (step for step in waiting if all(each in ordered for each in needs[step]))
        ordered.append(next(ready, waiting[0]))  # none is ready where projects need each other
        waiting.remove(ordered[-1])
    return ordered


def _is_member(root: str, step: Step, workspace: Step) -> bool:
    """A workspace installs for its members, whatever lock file one of them has kept."""
    manifest = step.inputs[1]
    return installers.of(step).folder != installers.of(workspace).folder and manifest in patterns.expand(
        root, workspace.inputs
    )


def _is_independent(root: str, step: Step, steps: list[Step]) -> bool:
    """Whether it reads and writes only in its own project. Classic yarn, poetry and bundler do not."""
    tool, folder = installers.of(step)
    if tool == "uv":  # a build may use the Node packages beside it
        beside = (installers.of(each) for each in steps if each != step)
        is_alone = all(each.folder != folder or not each.tool for each in beside)
        return is_alone and "../" not in _text(os.path.join(root, folder, "pyproject.toml"))
    if tool in installers.NODE and tool != "yarn":
        return all(
            all(map(_SELF_CONTAINED.fullmatch, installers.install_scripts(manifest)))
            and not any(".." in each for each in installers.local_packages(manifest))
            for _, manifest in installers.manifests(root, step)
        )
    return not tool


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
        members = [f"{member}/pyproject.toml" for member in _uv_members(root)]
        command = installers.UV_WORKSPACE if members else installers.UV
        yield Step(command, ("uv.lock", "pyproject.toml", *members), (".venv",))
    elif "poetry.lock" in names:
        yield Step(installers.POETRY, ("poetry.lock", "pyproject.toml"), (".venv",))
    if "Cargo.lock" in names:
        yield Step("cargo fetch --locked", ("Cargo.lock", "Cargo.toml"), ())
    if "go.sum" in names:
        yield Step("go mod download", ("go.sum", "go.mod"), ())
    if "Gemfile.lock" in names:
        yield Step(installers.BUNDLER, ("Gemfile.lock", "Gemfile"), ("vendor/bundle",))


def _node(root: str, names: list[str]) -> Step:
    manifest = installers.read_manifest(f"{root}/package.json")
    declared = str(manifest.get("packageManager")).partition("@")[0]
    lock = next((name for name in names if _NODE[name] == declared), names[0])
    members = manifest.get("workspaces")
    members = members.get("packages") if isinstance(members, dict) else members
    members = _inside(_pnpm_members(root) if _NODE[lock] == "pnpm" else members)
    inputs = (lock, "package.json", *(f"{member}/package.json" for member in members))
    outputs = ("node_modules", *(f"{member}/node_modules" for member in members))
    if lock == "yarn.lock" and re.search(r"(?m)^__metadata:", _text(f"{root}/{lock}")):
        return Step(installers.NODE["berry"], inputs, (*outputs, *_BERRY))
    return Step(installers.NODE[_NODE[lock]], inputs, outputs)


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
