"""Which ignored files a tool has made: caches, which keep the next build warm, and output.

A cache stays in its slot and is deleted with it, so each needs evidence. Its size is none, and a common name
makes it only output, which leaves with its holder.
"""

import glob
import os
import stat
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from treeward import files
from treeward.vcs import trees


class Evidence(NamedTuple):
    """Names are separated by spaces, and may have a `*` at one end. A directory's ends in a slash."""

    names: str
    beside: str = ""  # one of these must be next to it; % stands for its name less the last extension
    below: str = ""  # one of these must be in a directory that holds it
    holds: str = ""  # one of these globs must match in it


_NODE = "package.json"
_PYTHON = "pyproject.toml setup.py setup.cfg"
_MAKE = "Makefile makefile GNUmakefile CMakeLists.txt meson.build build.ninja configure.ac"
_GRADLE = "build.gradle build.gradle.kts settings.gradle settings.gradle.kts"
_DOTNET = "*.csproj *.fsproj *.vbproj"
_COMPILERS = f"{_MAKE} {_PYTHON} go.mod Cargo.toml binding.gyp"

MAKEFILES = frozenset(_MAKE.split())

# A directory that holds one of these files is a cache, whatever it is called.
MARKERS = ("CACHEDIR.TAG", "pyvenv.cfg", "CMakeCache.txt", "meson-private", "conda-meta", ".rustc_info.json")

CACHES = (
    # Names that only a tool uses.
    Evidence("*.o *.lo *.gch *.pch *.gcno *.gcda *.dSYM/ *.pyc *.pyo *.class *.egg-info/"),
    Evidence("node_modules/ .pnpm-store/ .pnp.cjs .pnp.loader.mjs .pnp.js .npm/"),
    Evidence(".yarn/cache/ .yarn/unplugged/ .yarn/install-state.gz .yarn/build-state.yml .husky/_/"),
    Evidence(".eslintcache .stylelintcache .nyc_output/ .next/ .nuxt/ .svelte-kit/ .astro/ .angular/"),
    Evidence(".turbo/ .parcel-cache/ .vite/ .docusaurus/ .swc/ .nx/"),
    Evidence("__pycache__/ __pypackages__/ .pytest_cache/ .mypy_cache/ .ruff_cache/ .hypothesis/"),
    Evidence(".tox/ .nox/ .eggs/ .coverage .coverage.* htmlcov/"),
    Evidence(".gradle/ .kotlin/ .dart_tool/ .stack-work/ .zig-cache/ .ccache/"),
    Evidence("CMakeFiles/ CMakeCache.txt cmake_install.cmake CTestTestfile.cmake compile_commands.json"),
    Evidence(".ninja_deps .ninja_log autom4te.cache/ .deps/ .libs/ .dirstamp"),
    Evidence(".terraform/providers/ .terraform/plugins/ .direnv/ dist-newstyle/ zig-cache/"),
    Evidence(
        ".react-router/ .expo/ .nitro/ .vercel/cache/ .bloop/ .flutter-plugins .flutter-plugins-dependencies"
    ),
    # By these, Maven and sbt know which classes have lost their source.
    Evidence("maven-status/ inc_compile*", below="pom.xml build.sbt"),
    # Common names, with proof of what wrote them.
    Evidence("vendor/", beside="go.mod composer.json", holds="modules.txt composer/installed.json"),
    Evidence("vendor/bundle/", beside="Gemfile"),
    Evidence("_build/ deps/", beside="mix.exs", holds="*/lib/*/.mix */mix.exs */rebar.config"),
    Evidence(".build/", beside="Package.swift", holds="workspace-state.json"),
    Evidence("obj/", beside=_DOTNET, holds="project.assets.json"),
    Evidence("Pods/", beside="Podfile", holds="Manifest.lock"),
    Evidence("_build/", beside="dune-project dune-workspace", holds="log .db"),
    Evidence("Makefile build.ninja Testing/ _deps/", beside="CMakeCache.txt"),
    Evidence("*.d", beside="%.o %.c %.cc %.cpp %"),
    Evidence("*.a *.la *.so *.dylib", below=_COMPILERS),
)
OUTPUT = (
    Evidence("dist/ build/ out/ coverage/ .output/ storybook-static/ next-env.d.ts", beside=_NODE),
    Evidence("build/ dist/ coverage.xml", beside=_PYTHON),
    Evidence("target/", beside="Cargo.toml pom.xml build.sbt"),
    Evidence("build/", beside=_GRADLE),
    Evidence("build/ obj/ cmake-build-*/", beside=_MAKE),
    Evidence(".cache/", beside=f"{_NODE} {_COMPILERS} {_GRADLE}"),
    Evidence("vendor/", beside="go.mod composer.json"),
    Evidence("tmp/cache/", beside="Gemfile"),
    Evidence("_build/ deps/", beside="mix.exs"),
    Evidence(".build/", beside="Package.swift"),
    Evidence("Makefile", beside="Makefile.in"),
    Evidence("config.h", beside=f"{_MAKE} config.h.in configure"),
    Evidence("lib/", beside="tsconfig.json"),
    Evidence(
        "playwright-report/ test-results/ blob-report/", beside=f"{_NODE} {_PYTHON} playwright.config.*"
    ),
    Evidence(".vercel/output/ .terraform/modules/"),
    Evidence("bin/ obj/", beside=_DOTNET),
    Evidence("_build/", beside="conf.py _config.yml dune-project dune-workspace"),
    Evidence("build/", beside="pubspec.yaml"),
    Evidence("project/target/ project/project/", beside="build.sbt"),
    Evidence("Pods/", beside="Podfile"),
    Evidence("zig-out/", beside="build.zig"),
    Evidence("config.status"),
    Evidence("config.log libtool", beside="config.status"),
    Evidence("stamp-h1", beside="config.h.in"),
)
# A stamp tells its tool that some output is up to date, so it must never outlast that output.
_STAMP_ENDINGS = (".tsbuildinfo", "/tsbuildinfo", "/tsbuildinfo.json")
_STAMP_FOLDERS = ("node_modules/.tmp", "node_modules/.cache")  # where templates put them
# A compiled program has no telling name, so it is known by its first bytes: ELF, or Mach-O.
_PROGRAM_STARTS = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
_PLACEHOLDERS = {".gitignore", ".gitkeep", ".keep"}


class _Matcher(NamedTuple):
    """One row of a table, in the form that is quickest to try on thousands of object files."""

    row: Evidence
    endings: tuple[str, ...]
    beginnings: tuple[str, ...]

    @classmethod
    def of(cls, row: Evidence, *, directories: bool) -> "_Matcher":
        names = [name.rstrip("/") for name in row.names.split() if name.endswith("/") == directories]
        endings = (name[1:] if name[0] == "*" else f"/{name}" for name in names if name[-1] != "*")
        return cls(row, tuple(endings), tuple(name[:-1] for name in names if name[-1] == "*"))


def _matchers(table: tuple[Evidence, ...]) -> dict[bool, list[_Matcher]]:
    return {kind: [_Matcher.of(row, directories=kind) for row in table] for kind in (False, True)}


_CACHE_MATCHERS, _OUTPUT_MATCHERS = _matchers(CACHES), _matchers(OUTPUT)


def is_stamp(path: str) -> bool:
    return f"/{path}".endswith(_STAMP_ENDINGS)


def stamps_within(root: str, caches: Iterable[str]) -> list[str]:
    """The stamps that are kept among packages, though what they vouch for is elsewhere."""
    places = (
        cache + folder.removeprefix("node_modules") if cache.endswith("node_modules") else cache
        for cache in caches
        for folder in _STAMP_FOLDERS
        if cache.endswith(("node_modules", folder))
    )
    found = (
        f"{place}/{name}"
        for place in places
        if trees.is_directory(root, place)
        for pattern in ("*tsbuildinfo*", "*/*tsbuildinfo*")
        for name in glob.glob(pattern, root_dir=f"{root}/{place}", include_hidden=True)
    )
    return [path for path in found if is_stamp(path) and trees.exists(root, path)]


class Caches:
    """Answers for one checkout. `patterns` is the `caches` setting, and `ignored` is what git lists."""

    def __init__(self, root: str, patterns: Sequence[str], ignored: Iterable[str]) -> None:
        self._root = root
        self._patterns = patterns
        self._ignored = set(ignored)
        self._enclosing: dict[str, bool] = {}
        self._enclosing_output: dict[str, bool] = {}

    def is_cache(self, path: str) -> bool:
        mode = os.lstat(f"{self._root}/{path}").st_mode
        named = self._is_named(path, _CACHE_MATCHERS[stat.S_ISDIR(mode)])
        return named or self.is_configured(path) or self._shows_it(path, mode)

    def includes(self, path: str) -> bool:
        """Whether it is a cache, or lies inside one."""
        return self.is_inside_one(path) or self.is_cache(path)

    def is_output(self, path: str) -> bool:
        is_directory = files.is_directory(f"{self._root}/{path}")
        return self._is_named(path, _OUTPUT_MATCHERS[is_directory]) or (is_stamp(path) and not is_directory)

    def is_inside_one(self, path: str) -> bool:
        """git lists the contents of a directory that ignores itself, as a virtualenv does, one by one."""
        for parent in trees.parents(path):
            if parent not in self._enclosing:
                self._enclosing[parent] = self.is_configured(parent) or (
                    self.is_cache(parent) and self._is_all_ignored(parent)
                )
            if self._enclosing[parent]:
                return True
        return False

    def is_inside_output(self, path: str) -> bool:
        for parent in trees.parents(path):
            if parent not in self._enclosing_output:
                # A tracked directory that happens to be called `build` is no output.
                self._enclosing_output[parent] = self.is_output(parent) and self._is_all_ignored(parent)
            if self._enclosing_output[parent]:
                return True
        return False

    def _is_all_ignored(self, directory: str) -> bool:
        names = set(files.names_in(f"{self._root}/{directory}")) - _PLACEHOLDERS
        return all(
            path in self._ignored
            or (files.is_directory(f"{self._root}/{path}") and self._is_all_ignored(path))
            for path in (f"{directory}/{name}" for name in names)
        )

    def _is_named(self, path: str, matchers: list[_Matcher]) -> bool:
        rooted, name = f"/{path}", path.rpartition("/")[2]
        for row, endings, beginnings in matchers:
            if not (rooted.endswith(endings) or name.startswith(beginnings)):
                continue
            if not (row.beside or row.below):
                return True
            whole = (ending for ending in endings if ending[0] == "/" and rooted.endswith(ending))
            directory = rooted.removesuffix(next(whole, f"/{name}"))
            manifests = [each.replace("%", name.rpartition(".")[0]) for each in row.beside.split()]
            is_placed = self._has(directory, manifests) or self._is_below(path, row.below)
            if is_placed and (not row.holds or self._holds(path, row.holds)):
                return True
        return False

    def _holds(self, directory: str, patterns: str) -> bool:
        return any(glob.glob(each, root_dir=f"{self._root}/{directory}") for each in patterns.split())

    def _has(self, directory: str, names: Iterable[str]) -> bool:
        place = f"{self._root}/{directory}"
        return any(
            glob.glob(name, root_dir=place) if "*" in name else os.path.lexists(f"{place}/{name}")
            for name in names
        )

    def _is_below(self, path: str, names: str) -> bool:
        return any(self._has(directory, names.split()) for directory in ("", *trees.parents(path)))

    def _shows_it(self, path: str, mode: int) -> bool:
        if stat.S_ISDIR(mode):
            return self._has(path, MARKERS)
        if not (stat.S_ISREG(mode) and mode & stat.S_IXUSR and self._is_below(path, _COMPILERS)):
            return False
        with open(f"{self._root}/{path}", "rb") as file:
            return file.read(4) in _PROGRAM_STARTS

    def is_configured(self, path: str) -> bool:
        return any(
            _matches(_steps(pattern), path.split("/"))
            and (not pattern.endswith("/") or files.is_directory(f"{self._root}/{path}"))
            for pattern in self._patterns
        )


def _steps(pattern: str) -> list[str]:
    """As in `.gitignore`, a pattern with no slash before its end matches at any depth."""
    steps = pattern.removeprefix("./").strip("/").split("/")
    return steps if "/" in pattern.rstrip("/") else ["**", *steps]


def _matches(pattern: list[str], path: list[str]) -> bool:
    if not pattern or not path:
        return not pattern and not path
    if pattern[0] == "**":
        return len(pattern) == 1 or _matches(pattern[1:], path) or _matches(pattern, path[1:])
    return fnmatchcase(path[0], pattern[0]) and _matches(pattern[1:], path[1:])
