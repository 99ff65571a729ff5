"""Real builds, with no network. The next lease builds its own sources, on warm objects and packages."""

import json
import os
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.pool.steps.test_init import RUSTUP_HOME
from tests.support import require, run, treeward, write
from tests.support.pool import land, rescues, statuses

pytestmark = pytest.mark.slow


class Project(NamedTuple):
    tools: str
    sources: dict[str, str]  # the one that has ANSWER in it decides what the build prints last
    ignored: str
    build: str
    warm: str  # a glob of what must not be made again
    lock: str = "true"


C_SOURCES = {
    "main.c": '#include <stdio.h>\n#include "util.h"\nint main(void) { printf("%d\\n", ANSWER + util()); }\n',
    "util.c": "int util(void) { return 0; }\n",
    "util.h": "int util(void);\n",
}
MAKEFILE = """\
build/app: build/main.o libutil.a
\t$(CC) -o $@ $^
libutil.a: build/util.o
\t$(AR) rcs $@ $^
build/%.o: %.c
\tmkdir -p build && $(CC) -MMD -c -o $@ $< && date > build/last.txt
-include build/*.d
"""
BUNDLER = """
const fs = require("fs"), time = (path) => fs.existsSync(path) ? fs.statSync(path).mtimeMs : 0;
if (time("dist/app.js") < time("app.js")) {
  fs.mkdirSync("dist", { recursive: true });
  fs.writeFileSync("dist/app.js", `console.log(${require("dep")} + ${fs.readFileSync("app.js")})`);
}
"""
NODE = {
    "package.json": json.dumps({"name": "app", "dependencies": {"dep": "file:dep.tgz"}}),
    "app.js": "ANSWER",
    "bundle.js": BUNDLER,
}
PYTHON = {
    "pyproject.toml": '[project]\nname = "app"\nversion = "1"\n',
    "app.py": "import util\n\nprint(ANSWER)\n",
    "util.py": "",
    "test_app.py": "def test():\n    import app\n",
}
PYTEST = f"{sys.executable} -m pytest -q -p no:treeward test_app.py"
ZIP = "mkdir -p build dist; cp app.py util.py build; python -m zipapp build -m app:util.__dir__ -o dist/a"


def node(tool, install):
    build = f"[ -d node_modules ] || {install}; node bundle.js; node dist/app.js"
    return Project(f"{tool} node tar", NODE, "node_modules dist", build, "node_modules/dep/index.js", install)


def typescript(stamps):
    def settings(name, **more):
        options = {"composite": True, "outDir": "dist", "rootDir": "src", "module": "commonjs", "types": []}
        options |= {"lib": ["es5"], "tsBuildInfoFile": f"{stamps}{name}.tsbuildinfo"}
        return {
            f"{name}/tsconfig.json": json.dumps({"compilerOptions": options, **more}),
            f"{name}/package.json": "{}",
        }

    sources = {
        **settings("lib"),
        **settings("app", references=[{"path": "../lib"}]),
        "lib/src/index.ts": "export const zero = 0;",
        "app/src/index.ts": 'import { zero } from "../../lib/dist";\nexport const answer = zero + ANSWER;',
    }
    build = "mkdir -p node_modules; [ -e node_modules/dep ] || touch node_modules/dep; tsc -b app"
    show = "node -p 'require(\"./app/dist\").answer'"
    return Project(
        "tsc node", sources, "node_modules dist *.tsbuildinfo", f"{build}; {show}", "node_modules/dep"
    )


PROJECTS = {
    "make": Project(
        "make cc", {**C_SOURCES, "Makefile": MAKEFILE}, "build *.a", "make; build/app", "build/util.o"
    ),
    "cmake": Project(
        "cmake make cc",
        {**C_SOURCES, "CMakeLists.txt": "project(app C)\nadd_executable(app main.c util.c)\n"},
        "/b",
        "[ -d b ] || cmake -S . -B b; cmake --build b; b/app",
        "b/**/util.c.o",
    ),
    "npm": node("npm", "npm install --offline --no-audit"),
    "pnpm": node("pnpm", "pnpm install --offline"),
    "typescript": typescript(""),
    "typescript, with its stamps among the packages": typescript("../node_modules/.tmp/"),
    "venv": Project(
        "",
        PYTHON,
        ".venv __pycache__ build dist",
        f"[ -d .venv ] || {sys.executable} -m venv --without-pip .venv; {PYTEST}; "
        f"{ZIP}; .venv/bin/python dist/a",
        "__pycache__/util.*",
    ),
    "uv": Project(
        "uv", PYTHON, "__pycache__", "uv run --offline python app.py", ".venv/pyvenv.cfg", "uv lock --offline"
    ),
    "cargo": Project(
        "cargo cc",
        {
            "Cargo.toml": '[package]\nname = "app"\nversion = "1.0.0"\nedition = "2021"\n'
            '[dependencies]\nutil.path = "util"\n',
            "src/main.rs": 'fn main() { println!("{}", ANSWER + util::ZERO); }',
            "util/Cargo.toml": '[package]\nname = "util"\nversion = "1.0.0"\n',
            "util/src/lib.rs": "pub const ZERO: i32 = 0;",
        },
        "/target",
        "cargo run --offline --quiet",
        "target/**/libutil*.rlib",
        "cargo generate-lockfile --offline",
    ),
    "go": Project(
        "go",
        {
            "go.mod": "module app\n\ngo 1.20\n",
            "main.go": 'package main\n\nimport "os"\n\nfunc main() { os.Stdout.WriteString("ANSWER") }\n',
        },
        "/app /first",
        "export CGO_ENABLED=0; go build -buildvcs=false; [ -x first ] || cp app first; ./app",
        "first",
    ),
}


@pytest.mark.parametrize("name", PROJECTS)
def test_the_next_lease_builds_its_own_sources_on_warm_caches(repo, name):
    project = PROJECTS[name]
    list(map(require, project.tools.split()))
    environment = {key: value for key, value in os.environ.items() if not key.startswith("PYTEST_")}
    environment["RUSTUP_HOME"] = RUSTUP_HOME
    write(repo, {path: content.replace("ANSWER", "1") for path, content in project.sources.items()})
    write(repo, {".gitignore": project.ignored.replace(" ", "\n")})
    if "tar" in project.tools:
        write(repo.parent, {"package/package.json": '{"name": "dep", "version": "1.0.0"}'})
        write(repo.parent, {"package/index.js": "module.exports = 0"})
        run("tar", "czf", repo / "dep.tgz", "package", cwd=repo.parent)
    run("sh", "-c", f"{project.lock} && git add -A", env=environment)
    land(repo, {"README": name})

    def build(task, first="true"):
        command = ("run", task, "--", "sh", "-ec", f"{first}; {project.build}")
        return treeward(*command, env=environment).stdout.split()[-1]

    def warm():
        return {path: path.stat().st_mtime_ns for path in Path(statuses()[0]["path"]).glob(project.warm)}

    ((source, content),) = ((path, each) for path, each in project.sources.items() if "ANSWER" in each)
    environment["EDITED"] = content.replace("ANSWER", "22")
    assert build("a", f'printf %s "$EDITED" > {source}') == "22"
    made = warm()
    treeward("park", "a")
    assert build("b") == "1"
    treeward("return", "b")
    assert build("c") == "1"
    treeward("return", "c")
    assert build("a") == "22" and warm() == made != {}
    treeward("land", "a", "-m", "Edit")
    treeward("prune", "--yes")
    assert (rescues(), statuses()) == ([], [])
