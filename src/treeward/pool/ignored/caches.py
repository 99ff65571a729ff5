"""Which ignored files are caches: output that a tool makes again, and that keeps the next build warm.

A cache stays in its slot and is deleted with it, so each needs evidence. Its size is none.
"""

import os
import stat
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from treeward import files
from treeward.vcs import trees


class Evidence(NamedTuple):
    """Names are separated by spaces, and may have a `*` at one end."""

    names: str
    beside: str = ""  # one of these must be next to it; % stands for its name less the last extension
    below: str = ""  # one of these must be in a directory that holds it


_NODE = "package.json"
_PYTHON = "pyproject.toml setup.py setup.cfg"
_MAKE = "Makefile makefile GNUmakefile CMakeLists.txt meson.build build.ninja configure.ac"
_GRADLE = "build.gradle build.gradle.kts settings.gradle settings.gradle.kts"
_COMPILERS = f"{_MAKE} {_PYTHON} go.mod Cargo.toml binding.gyp"

# A directory that holds one of these files is a cache, whatever it is called.
MARKERS = ("CACHEDIR.TAG", "pyvenv.cfg", "CMakeCache.txt", "meson-private", "conda-meta")

EVIDENCE = (
    # Names that only a tool uses.
    Evidence("*.o *.lo *.gch *.pch *.gcno *.gcda *.dSYM *.pyc *.pyo *.class *.tsbuildinfo *.egg-info .cache"),
    Evidence("node_modules .pnpm-store .pnp.cjs .pnp.loader.mjs .pnp.js .npm .eslintcache .stylelintcache"),
    Evidence(".yarn/cache .yarn/unplugged .yarn/install-state.gz .yarn/build-state.yml .husky/_ .nyc_output"),
    Evidence(".next .nuxt .svelte-kit .astro .angular .turbo .parcel-cache .vite .docusaurus .swc .nx"),
    Evidence("__pycache__ __pypackages__ .pytest_cache .mypy_cache .ruff_cache .hypothesis .tox .nox .eggs"),
    Evidence(".coverage .coverage.* htmlcov .gradle .kotlin .dart_tool .stack-work .zig-cache .ccache"),
    Evidence("CMakeFiles CMakeCache.txt cmake_install.cmake CTestTestfile.cmake compile_commands.json"),
    Evidence(".ninja_deps .ninja_log autom4te.cache config.status .deps .libs .dirstamp"),
    # Common names, beside the manifest of the tool that uses them.
    Evidence("dist build out coverage .output storybook-static next-env.d.ts", beside=_NODE),
    Evidence("build dist coverage.xml", beside=_PYTHON),
    Evidence("target", beside="Cargo.toml pom.xml build.sbt"),
    Evidence("build", beside=_GRADLE),
    Evidence("build obj cmake-build-*", beside=_MAKE),
    Evidence("vendor", beside="go.mod composer.json"),
    Evidence("vendor/bundle tmp/cache", beside="Gemfile"),
    Evidence("_build deps", beside="mix.exs"),
    Evidence(".build", beside="Package.swift"),
    Evidence("Makefile build.ninja Testing _deps", beside="CMakeCache.txt"),
    Evidence("Makefile config.h", beside="Makefile.in config.h.in"),
    Evidence("config.log libtool stamp-h1", beside="config.status"),
    Evidence("*.d", beside="%.o %.c %.cc %.cpp %"),
    Evidence("*.a *.la *.so *.dylib", below=_COMPILERS),
)
# A compiled program has no telling name, so it is known by its first bytes: ELF, or Mach-O.
_PROGRAM_STARTS = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
_PLACEHOLDERS = {".gitignore", ".gitkeep", ".keep"}


class _Matcher(NamedTuple):
    """One row of the table, in the form that is quickest to try on thousands of object files."""

    row: Evidence
    endings: tuple[str, ...]
    beginnings: tuple[str, ...]

    @classmethod
    def of(cls, row: Evidence) -> "_Matcher":
        names = row.names.split()
        endings = (name[1:] if name[0] == "*" else f"/{name}" for name in names if name[-1] != "*")
        return cls(row, tuple(endings), tuple(name[:-1] for name in names if name[-1] == "*"))


_MATCHERS = list(map(_Matcher.of, EVIDENCE))


class Caches:
    """Answers for one checkout. `patterns` is the `caches` setting, and `ignored` is what git lists."""

    def __init__(self, root: str, patterns: Sequence[str], ignored: Iterable[str]) -> None:
        self._root = root
        self._patterns = patterns
        self._ignored = set(ignored)
        self._enclosing: dict[str, bool] = {}

    def is_cache(self, path: str) -> bool:
        return self._is_named(path) or self._is_configured(path) or self._shows_it(path)

    def is_inside_one(self, path: str) -> bool:
        """git lists the contents of a directory that ignores itself, as a virtualenv does, one by one."""
        for parent in trees.parents(path):
            if parent not in self._enclosing:
                # A tracked directory that happens to be called `build` is no cache.
                self._enclosing[parent] = self._is_configured(parent) or (
                    self.is_cache(parent) and self._is_all_ignored(parent)
                )
            if self._enclosing[parent]:
                return True
        return False

    def _is_all_ignored(self, directory: str) -> bool:
        names = set(files.names_in(f"{self._root}/{directory}")) - _PLACEHOLDERS
        return all(
            path in self._ignored
            or (files.is_directory(f"{self._root}/{path}") and self._is_all_ignored(path))
            for path in (f"{directory}/{name}" for name in names)
        )

    def _is_named(self, path: str) -> bool:
        rooted, name = f"/{path}", path.rpartition("/")[2]
        for row, endings, beginnings in _MATCHERS:
            if not (rooted.endswith(endings) or name.startswith(beginnings)):
                continue
            if not (row.beside or row.below):
                return True
            whole = (ending for ending in endings if ending[0] == "/" and rooted.endswith(ending))
            directory = rooted.removesuffix(next(whole, f"/{name}"))
            manifests = row.beside.replace("%", name.rpartition(".")[0].replace(" ", "\0"))
            if self._has(directory, manifests) or self._is_below(path, row.below):
                return True
        return False

    def _has(self, directory: str, names: str) -> bool:
        places = (f"{self._root}/{directory}/{name}".replace("\0", " ") for name in names.split())
        return any(map(os.path.lexists, places))

    def _is_below(self, path: str, names: str) -> bool:
        return any(self._has(directory, names) for directory in ("", *trees.parents(path)))

    def _shows_it(self, path: str) -> bool:
        mode = os.lstat(f"{self._root}/{path}").st_mode
        if stat.S_ISDIR(mode):
            return self._has(path, " ".join(MARKERS))
        if not (stat.S_ISREG(mode) and mode & stat.S_IXUSR and self._is_below(path, _COMPILERS)):
            return False
        with open(f"{self._root}/{path}", "rb") as file:
            return file.read(4) in _PROGRAM_STARTS

    def _is_configured(self, path: str) -> bool:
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
