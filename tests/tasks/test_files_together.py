"""Files that make sense only together are never parted, and no build trusts what another task has made."""

import json
import sqlite3
import sys
from contextlib import closing

import pytest

from tests.pool.steps.support import INSTALL, set_up, step
from tests.support import commit, require, run, script, treeward, write
from tests.support.pool import configure_user, get, land, rescues, restore_latest
from tests.tasks.support import committing, refused, start

# It leaves as a killed server does, with its last writes in the log alone.
SQL = """import os, sqlite3, sys
base = sqlite3.connect("dev.db", isolation_level=None)
base.executescript(f"pragma journal_mode = wal; {sys.argv[1]}")
os._exit(0) if sys.argv[2:] else base.close()
"""
CREATE = "; ".join(f"create table if not exists {each} as select hex(randomblob(8)) as x" for each in "tu")


def rows(path):
    with closing(sqlite3.connect(f"file:{path}/dev.db?mode=ro", uri=True)) as base:
        return [row[0] for row in base.execute("select x from t union all select x from u")]


@pytest.mark.parametrize("maker", ["hook", "step", "seed"])
def test_a_database_goes_wherever_its_log_goes(repo, home, maker):
    sql = script(home / "sql", f"exec {sys.executable} -ISc '{SQL}' \"$@\"")
    making = f'~/sql "{CREATE}"'
    settings = {"hook": f"post_create = ['{making}']", "step": step(making, ["dev.db"]), "seed": ""}[maker]
    set_up(repo, f"[hooks]\npre_land = ['~/sql \"delete from t\"; false']\n{settings}")
    land(repo, {".gitignore": "dev.db*\n", ".worktreeinclude": "dev.db\n" if maker == "seed" else ""})
    run(sql, CREATE)
    path = start("x", f"{committing('a')}; ~/sql \"insert into t values ('mine')\" killed")
    own = rows(path)
    treeward("land", "x", status=3)
    assert rows(path) == own
    treeward("park", "x")
    run(sql, "update t set x = 'newer'")
    assert "mine" not in rows(start("y"))
    assert rows(start("x")) == own
    if maker != "step":
        treeward("return", "x")
        assert rows(restore_latest()) == own


def test_a_hooks_folder_goes_whole_with_the_task_that_changed_it(repo, home):
    making = "test -d db.log || { mkdir -p db.log/base; echo 1 | tee db.log/version db.log/base/1; }"
    configure_user(home, f"[hooks]\npost_create = ['{making}']")
    start("x", "echo mine > db.log/base/1")
    treeward("park", "x")
    for name, content in (("y", "1"), ("x", "mine")):
        assert treeward("run", name, "--", "cat", "db.log/version", "db.log/base/1").stdout.split() == [
            "1",
            content,
        ]


@pytest.mark.parametrize("setting", ['caches = ["built/"]', "[hooks]\npost_create = ['tsc -b']", ""])
def test_typescript_never_takes_another_tasks_output_for_up_to_date(repo, home, setting):
    require("tsc"), require("node")
    options = {"composite": True, "outDir": "built", "rootDir": "ts", "types": [], "lib": ["es5"]}
    sources = {f"ts/{name}.ts": f'export const {name} = "base";' for name in "ab"}
    land(repo, {**sources, "tsconfig.json": json.dumps({"compilerOptions": options})})
    land(repo, {".gitignore": "built/\n*.tsbuildinfo\n"})
    configure_user(
        home, setting + ("\n" if "hooks" in setting else "\n[hooks]\n") + "pre_land = ['tsc -b; false']"
    )

    def build(name, edit="true"):
        shown = treeward("run", name, "--", "sh", "-ec", f"{edit}; tsc -b; cat built/?.js").stdout
        return [word for word in shown.split('"') if word in ("base", "task")]

    for name in "ab":
        build(name, f"echo 'export const {name} = \"task\";' > ts/{name}.ts; git commit -qam Edit")
        treeward("park", name)
    assert (build("a"), build("b")) == (["task", "base"], ["base", "task"])
    commit(repo, {"ts/b.ts": 'export const b = "main";'})
    treeward("land", "a", status=3)
    assert build("a") == ["task", "base"]


MAKEFILE = "prog: $(patsubst %.c,%.o,$(wildcard *.c))\n\t$(CC) -o $@ $^\nCFLAGS = -MMD -DN=1\n-include *.d\n"
MAIN = '#include <stdio.h>\nint main(void) { printf("%d", N); }\n'
EDITS = {
    "source": {"extra.c": '#include <stdio.h>\n__attribute__((constructor)) void e(void) { printf("0"); }\n'},
    "header": {"new.h": "#undef N\n#define N 2\n", "main.c": '#include "new.h"\n' + MAIN},
    "flags": {"Makefile": MAKEFILE.replace("N=1", "N=2")},
}


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("commits", [False, True])
def test_make_never_takes_another_tasks_objects_for_up_to_date(repo, edit, commits):
    require("make"), require("cc")
    land(
        repo, {"Makefile": MAKEFILE, "main.c": MAIN, "util.c": "int util;", ".gitignore": "*.o\n*.d\nprog\n"}
    )

    def build(name, first="true"):
        return treeward("run", name, "--", "sh", "-ec", f"{first}; make -s; ./prog").stdout

    write(path := start("a"), EDITS[edit])
    own = build("a", "git add -A; git commit -qm Edit" if commits else "true")
    treeward("park", "a")
    assert (
        sorted(each.name for each in path.glob("*.o"))
        == {"source": ["main.o", "util.o"], "header": ["util.o"], "flags": []}[edit]
    )
    assert build("b") == "1" != own
    treeward("return", "b")
    assert build("a") == own


def test_an_edit_to_a_package_of_pnpms_reaches_no_other_task(repo, monkeypatch):
    require("pnpm"), require("node")
    write(
        repo.parent, {"package/package.json": '{"name": "dep", "version": "1.0.0"}', "package/index.js": "1"}
    )
    run(require("tar"), "czf", repo / "dep.tgz", "package", cwd=repo.parent)
    write(repo, {"package.json": '{"dependencies": {"dep": "file:dep.tgz"}}'})
    run("sh", "-c", "pnpm install --offline && git add dep.tgz package.json pnpm-lock.yaml")
    set_up(repo, step("pnpm install --offline --frozen-lockfile"))
    other = start("y")
    start("x", "echo patched >> node_modules/dep/index.js")
    assert [(each / "node_modules/dep/index.js").read_text() for each in (repo, other)] == ["1", "1"]


def test_a_patch_comes_back_with_the_version_that_it_was_made_on(repo):
    set_up(repo, step(f"{INSTALL}; cp lock node_modules/dep/version"))
    start("x", "echo patched >> node_modules/dep/index.js; echo two > lock")
    treeward("park", "x")
    assert (start("x") / "node_modules/dep/version").read_text() == "one"


def test_a_check_finds_what_post_create_writes_among_the_packages(repo):
    hooks = (
        "[hooks]\npost_create = ['touch node_modules/client']\npre_land = ['test -e node_modules/client']\n"
    )
    set_up(repo, hooks + step())
    start("x", committing("lock", "two"))
    treeward("land", "x")


def test_a_failed_check_leaves_seeds_and_hooks_files_as_they_were(repo, home):
    land(repo, {".worktreeinclude": ".env\n"})
    write(repo, {".env": "seed\n"})
    making = "post_create = ['echo port >> .env; echo made > db.log']"
    configure_user(home, f"[hooks]\n{making}\npre_land = ['echo test | tee .env db.log; false']")
    refused(repo, start("x", committing("a")), "x")
    treeward("return", "x")
    assert rescues() == []


def test_a_hooks_file_that_names_its_task_reaches_no_other(repo, home):
    configure_user(home, "[hooks]\npost_create = ['[ $TREEWARD_NEW = 0 ] || echo $TREEWARD_TASK_ID > .env']")
    for name in "xy":
        start(name, 'test "$(cat .env)" = $TREEWARD_TASK_ID')
        treeward("return", name)
    assert rescues() == []


def test_a_task_that_comes_back_with_other_ports_is_told_where_it_has_the_old(repo):
    start("x", "echo PORT=$((TREEWARD_PORT + 1)) > .env; echo 1 > other.log")
    treeward("park", "x")
    get()
    assert "Change the old ones in .env." in treeward("run", "x", "--", "true").stderr


def test_a_parked_task_that_has_only_output_leaves_no_rescue(repo):
    land(repo, {"package.json": "{}", ".gitignore": "dist/\n.env\n"})
    for name, more in (("x", "true"), ("y", "touch .env")):
        start(name, f"mkdir dist; touch dist/app; {more}")
        treeward("park", name)
        treeward("return", name)
    assert sorted((each["set_aside"], each["holder"]) for each in rescues("--all")) == [
        (False, "y"),
        (True, "x"),
    ]
