"""Real builds, with no network: a second lease rebuilds nothing, and neither makes a rescue."""

import json
import os
import sys
from pathlib import Path

import pytest

from tests.support import require, run, treeward, write
from tests.support.pool import land, rescues, statuses

C_SOURCES = {
    "main.c": '#include "util.h"\nint main(void) { return util(); }\n',
    "util.c": "int util(void) { return 0; }\n",
    "util.h": "int util(void);\n",
}
MAKEFILE = """\
app: main.o libutil.a
\t$(CC) -o $@ $^
libutil.a: util.o
\t$(AR) rcs $@ $^
CFLAGS = -MMD
-include *.d
"""
BUNDLER = """
const fs = require("fs"), time = (path) => fs.existsSync(path) ? fs.statSync(path).mtimeMs : 0;
if (time("dist/app.js") < time("app.js")) {
  fs.mkdirSync("dist", { recursive: true });
  fs.writeFileSync("dist/app.js", require("dep") + fs.readFileSync("app.js"));
}
"""
NODE = {
    "package.json": json.dumps({"name": "app", "dependencies": {"dep": "file:dep.tgz"}}),
    "app.js": "",
    "bundle.js": BUNDLER,
}
PYTHON = {
    "pyproject.toml": '[project]\nname = "app"\nversion = "1"\n',
    "app.py": "ANSWER = 42\n",
    "test_app.py": "import app\n\ndef test():\n    assert app.ANSWER == 42\n",
}
PYTEST = f"{sys.executable} -m pytest -q -p no:treeward test_app.py"


def node(tool, install):
    return (
        [tool, "node"],
        NODE,
        "node_modules dist",
        f"[ -d node_modules ] || {install}; node bundle.js",
        install,
    )


PROJECTS = {
    "make": (["make", "cc"], {**C_SOURCES, "Makefile": MAKEFILE}, "*.o *.d *.a /app", "make && ./app", ""),
    "cmake": (
        ["cmake", "make", "cc"],
        {**C_SOURCES, "CMakeLists.txt": "project(app C)\nadd_executable(app main.c util.c)\n"},
        "/b",
        "[ -d b ] || cmake -S . -B b; cmake --build b && b/app",
        "",
    ),
    "npm": node("npm", "npm install --offline --no-audit"),
    "pnpm": node("pnpm", "pnpm install --offline"),
    "venv": (
        [],
        PYTHON,
        ".venv __pycache__",
        f"[ -d .venv ] || {sys.executable} -m venv --without-pip .venv; {PYTEST}",
        "",
    ),
    "uv": (["uv"], PYTHON, "__pycache__", "uv run --offline python -c 'import app'", "uv lock --offline"),
    "go": (
        ["go"],
        {"go.mod": "module app\n\ngo 1.20\n", "main.go": "package main\n\nfunc main() {}\n"},
        "/app",
        "[ -x app ] || CGO_ENABLED=0 go build -buildvcs=false; ./app",
        "",
    ),
}


def built(path):
    """The times of the outputs, less the notes that tools write on every run."""
    notes = (".pytest_cache", "CMakeFiles", ".git")
    found = (each for each in Path(path).rglob("*") if each.is_file() and set(notes).isdisjoint(each.parts))
    return {each: each.stat().st_mtime_ns for each in found}


@pytest.mark.parametrize("project", PROJECTS)
def test_a_second_lease_rebuilds_nothing(repo, project):
    tools, sources, ignored, build, lock = PROJECTS[project]
    list(map(require, tools))
    write(repo, {**sources, ".gitignore": ignored.replace(" ", "\n")})
    if "package.json" in sources:
        write(repo.parent, {"package/package.json": '{"name": "dep", "version": "1.0.0"}'})
        write(repo.parent, {"package/index.js": "module.exports = 1"})
        run(require("tar"), "czf", repo / "dep.tgz", "package", cwd=repo.parent)
    run("sh", "-c", f"{lock or 'true'} && git add -A")
    land(repo, {"README": project})
    tracked = len(run("git", "ls-files").stdout.splitlines())

    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    treeward("run", "--", "sh", "-ec", build, env=environment)
    (slot,) = statuses()
    first = built(slot["path"])
    treeward("run", "--", "sh", "-ec", build, env=environment)
    assert len(first) > tracked and built(slot["path"]) == first
    assert rescues() == [] and [each["status"] for each in statuses()] == ["available"]
    treeward("prune", "--yes")
    assert rescues() == []
