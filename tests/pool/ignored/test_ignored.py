"""A holder inherits caches and nothing else."""

import json
import os
import shutil

import pytest

from tests.support import git, make_repo, require, script, treeward, write
from tests.support.pool import (
    Holder,
    advice,
    build_cache,
    configure,
    configure_user,
    files_set_aside,
    get,
    get_json,
    land,
    rescued_files,
    rescues,
    restore_latest,
    status_of,
    statuses,
)
from treeward.pool.ignored import seeding


def ignore(repo, *patterns):
    land(repo, {".gitignore": "\n".join(["cache/", ".env", *patterns])})


def in_slot(path):
    return git(path, "ls-files", "--others").splitlines()


@pytest.mark.parametrize("ending", ["run", "return", "death", "destroy"])
def test_what_is_no_cache_goes_to_the_rescue_and_comes_back(repo, spawn, ending):
    ignore(repo, ".env.local", "*.db", "data/", ".claude/settings.local.json")
    left = {".env.local": "secret", "dev.db": "x" * (11 << 20), "data/results.csv": "1"}
    left[".claude/settings.local.json"] = "{}"
    if ending == "run":
        write(repo.parent / "left", left)
        treeward("run", "--", "cp", "-R", f"{repo.parent}/left/.", ".")
    else:
        holder = Holder(spawn)
        write(holder.path, left)
        holder.die()
        arguments = {"return": "return 1", "death": "status", "destroy": "destroy 1 --yes --include-leased"}
        treeward(*arguments[ending].split())
    assert rescued_files() == left
    assert in_slot(get()) == []
    restored = restore_latest()
    assert {name: (restored / name).read_text() for name in in_slot(restored)} == left


def test_each_runs_results_are_kept(repo):
    ignore(repo, "data/")
    for number in "12":
        treeward("run", "--", "sh", "-c", f"mkdir -p data; echo {number} > data/results.csv")
    saved = [open(f"{each['directory']}/files/data/results.csv").read() for each in rescues()]  # noqa: SIM115
    assert sorted(saved) == ["1\n", "2\n"]


def test_a_new_file_in_a_seeded_folder_does_not_reach_the_next_holder(repo):
    land(repo, {".worktreeinclude": "cache/\n"})
    write(repo, {"cache/key": "seed"})
    treeward("run", "--", "sh", "-c", "echo token > cache/mine")
    assert in_slot(get()) == ["cache/key"] and rescued_files() == {"cache/mine": "token\n"}


def test_what_was_left_in_an_idle_slot_does_not_reach_the_next_holder(repo):
    treeward("return", path := get())
    write(path, {".env": "left"})
    assert (get(), in_slot(path), rescued_files()) == (path, [], {".env": "left"})


CACHES = [
    ("", "node_modules/left-pad/index.js"),
    ("", "src/__pycache__/app.pyc"),
    ("", "src/app.o"),
    ("", ".yarn/cache/a.zip .yarn/install-state.gz .pnp.cjs"),
    ("", "anything/pyvenv.cfg anything/lib/site.py"),
    ("", "anything/CMakeCache.txt anything/app"),
    ("web/package.json", "web/.next/x"),
    ("pyproject.toml", "build/temp/a.o app.egg-info/PKG-INFO .coverage"),
    ("Cargo.toml", "target/.rustc_info.json target/debug/app"),
    ("pom.xml", "target/classes/A.class target/maven-status/createdFiles.lst"),
    ("app/build.gradle.kts", ".gradle/8/x"),
    ("go.mod", "vendor/modules.txt"),
    ("main.tf", ".terraform/providers/registry/aws/plugin"),
    ("App/App.csproj", "App/obj/project.assets.json App/obj/Debug/App.dll"),
    ("dune-project", "_build/log _build/default/main.exe"),
    ("ios/Podfile", "ios/Pods/Manifest.lock ios/Pods/Kit/kit.swift"),
    ("", "dist-newstyle/cache/plan.json .react-router/types/a.ts .direnv/flake .expo/devices.json .nitro/x"),
    ("Makefile", "lib/libapp.a src/a.o src/a.d"),
]
OUTPUT = [
    ("web/package.json", "web/dist/.env web/out/results.csv web/.cache/token web/coverage/index.html"),
    ("package.json", "tsconfig.tsbuildinfo"),
    ("pyproject.toml", "build/lib/a.py dist/a.whl"),
    ("Cargo.toml", "target/notes"),
    ("app/build.gradle.kts", "app/build/libs/app.jar"),
    ("go.mod", "vendor/bought.txt"),
    ("config.h.in", "config.status stamp-h1"),
    ("tsconfig.json", "lib/index.js"),
    ("App/App.csproj", "App/bin/Debug/App.dll"),
    ("docs/conf.py", "docs/_build/html/index.html"),
    ("pubspec.yaml", "build/web/main.js"),
    ("build.sbt project/plugins.sbt", "project/target/active.json project/project/target/x"),
    ("build.zig", "zig-out/bin/app"),
    ("package.json", "playwright-report/index.html test-results/.last-run.json .vercel/output/config.json"),
]
NOT_CACHES = [
    ("", ".cache/token"),
    ("main.tf", "terraform.tfstate .terraform/terraform.tfstate .terraform/environment"),
    ("package.json", ".vercel/project.json bin/deploy"),
    (".envrc", ".envrc.d/secrets.sh"),
    ("package.json", "out"),
    ("", "photos.class/first.jpg"),
    ("", "dist/report.pdf"),
    ("", "target/list.csv"),
    ("package.json", "docs/build/notes.txt"),
    ("package.json build/icon.png", "build/signing.p12"),
    ("", "lib/bought.so"),
    ("Makefile", "conf.d/site"),
    ("Makefile", "scratch/try.sh"),
]


@pytest.mark.parametrize("rules", ["directories", "files"])
def test_caches_are_known_by_evidence(repo, rules):
    tracked, staying, aside, going = {}, [], [], []
    tables = ((CACHES, staying), (OUTPUT, aside), (NOT_CACHES, going))
    for number, (manifests, paths, kind) in enumerate((*row, kind) for rows, kind in tables for row in rows):
        tracked |= {f"p{number}/{name}": "" for name in [*manifests.split(), "README"]}
        kind.extend(f"p{number}/{path}" for path in paths.split())
    land(repo, tracked)
    every = [*staying, *aside, *going]
    write(repo, {".git/info/exclude": "\n".join(every if rules == "files" else ["/p*/*", "!/p*/README"])})
    write(path := get(), dict.fromkeys(every, "x"))
    treeward("return", path)
    found = (in_slot(path), files_set_aside(), rescued_files())
    assert list(map(sorted, found)) == list(map(sorted, (staying, aside, going)))


def test_a_compiled_program_is_a_cache_only_where_something_builds(repo):
    land(repo, {"c/Makefile": "", ".gitignore": "app\n"})
    path = get()
    for place in ("c", "src"):
        shutil.copy(require("true"), path / place / "app")
    treeward("return", path)
    assert (in_slot(path), list(rescued_files())) == (["c/app"], ["src/app"])


def test_a_folder_moves_whole_unless_it_holds_a_cache(repo):
    ignore(repo, "db/", "mixed/", "tmp/")
    path = get()
    write(path, {"db/rows": "1", "db/.DS_Store": "", "mixed/notes": "2", "mixed/node_modules/x": "3"})
    for empty in ("db/wal", "tmp/pids"):
        (path / empty).mkdir(parents=True)
    make_repo(path / "mixed/clone", origin=None)
    write(path, {"mixed/clone/a.o": ""})
    treeward("return", path)
    saved = json.loads(treeward("rescue", "show", rescues()[0]["id"], "--json").stdout)["files"]
    assert (saved, in_slot(path)) == (["db", "mixed/clone", "mixed/notes"], ["mixed/node_modules/x"])
    assert (restore_latest() / "db/wal").is_dir()


def test_output_whose_manifest_leaves_with_the_task_leaves_too(repo):
    ignore(repo, "dist/")
    write(path := get(), {"new/package.json": "{}", "new/dist/app.js": "built"})
    treeward("return", "--force", path)
    assert in_slot(path) == [] and len(rescues()) == 1 and "new/dist/app.js" in files_set_aside()


def test_a_repository_in_a_tracked_folder_does_not_reach_the_next_holder(repo):
    git((path := get()) / "src", "init", "-q")
    treeward("return", path)
    assert not (path / "src/.git").exists() and "src/.git/HEAD" in rescued_files()


def test_the_rescue_names_the_files_and_the_setting_that_keeps_them(repo):
    ignore(repo, "gen/", "*.bin", "out/")
    made = "mkdir -p gen src/out/x; touch gen/a src/a.bin src/out/x/b src/out/notes"
    (line,) = (
        each for each in treeward("run", "--", "sh", "-c", made).stderr.splitlines() if "Rescued" in each
    )
    assert "gen, src/a.bin, src/out" in line and "`caches`" in line
    assert advice(line)[:3] == ["treeward", "rescue", "restore"]
    configure(repo, 'caches = ["/gen/", "*.bin", "src/**/x"]')
    treeward("run", "--", "sh", "-c", made)
    assert in_slot(get()) == ["gen/a", "src/a.bin", "src/out/x/b"] and len(rescues()) == 2


def test_fresh_drops_the_caches_and_has_the_hooks_start_again(repo):
    built = build_cache(path := get())
    make_repo(path / "cache/clone", origin=None)
    treeward("return", path)
    lease = get_json("--fresh")
    assert (lease["path"], lease["new"], built.parent.exists()) == (str(path), True, False)
    assert "cache/clone/README" in rescued_files()
    assert sorted(each.name for each in path.parent.iterdir() if each.is_dir()) == ["app"]
    build_cache(path)
    treeward("return", path)
    treeward("run", "--fresh", "--", "test", "!", "-e", "cache")


SET_UP = """[hooks]\npost_create = ['[ $TREEWARD_NEW = 0 ] || { mkdir -p cache; echo made > cache/db; }']"""


def test_what_a_hook_made_stays_until_a_holder_changes_it(repo, home):
    configure_user(home, SET_UP)
    treeward("run", "--", "sh", "-c", "echo mine > cache/notes")
    assert rescued_files() == {"cache/notes": "mine\n"}
    assert not get_json()["new"]
    treeward("return", "1")
    treeward("run", "--", "sh", "-c", "echo MADE > cache/db")
    assert rescued_files()["cache/db"] == "MADE\n"
    path = get()
    assert (path / "cache/db").read_text() == "made\n"
    treeward("destroy", "--yes", "--include-leased", path)
    assert len(rescues()) == 2


def test_what_gits_own_hook_made_stays(repo):
    script(repo / ".git/hooks/post-checkout", "echo made > generated.log")
    treeward("return", path := get())
    assert (in_slot(path), rescues()) == (["generated.log"], [])


def test_a_restored_file_is_not_taken_for_a_hooks(repo, home):
    write(path := get(), {".env": "mine"})
    treeward("return", path)
    configure_user(home, SET_UP)
    treeward("return", restore_latest())
    assert ".env" not in in_slot(path)


def test_a_seed_that_a_hook_changed_is_still_a_seed(repo, home):
    land(repo, {".worktreeinclude": ".env\n"})
    write(repo, {".env": "A=1\n"})
    configure_user(home, """[hooks]\npost_create = ['echo PORT=$TREEWARD_PORT >> .env']""")
    treeward("return", path := get())
    assert (in_slot(path), rescues()) == ([], [])


def test_litter_is_never_work(repo):
    treeward("run", "--", "sh", "-c", "mkdir -p new/deep; touch .DS_Store new/deep/.DS_Store new/a.log")
    (listed,) = statuses()
    assert (listed["status"], list(rescued_files())) == ("available", ["new/a.log"])
    write(listed["path"], {"src/.DS_Store": ""})
    assert status_of(listed["path"])["status"] == "available"
    assert in_slot(get()) == [] and len(rescues()) == 1


@pytest.mark.parametrize("ending", [b"\r", b"\r\n"])
def test_a_list_of_seeds_reads_alike_with_any_line_ends(repo, ending):
    (repo / ".worktreeinclude").write_bytes(ending.join([b".env", b"a.log", b""]))
    write(repo, {".env": "1", "a.log": "2"})
    result = treeward("get", "--lease")
    assert "not committed" in result.stderr and in_slot(result.stdout.strip()) == []
    assert in_slot(get(*advice(result.stderr.replace("pass --", ": --"), "--include-file "))) == [
        ".env",
        "a.log",
    ]
    git(repo, "add", ".worktreeinclude")
    git(repo, "commit", "-qm", "seeds")
    result = treeward("get", "--lease")
    assert "not committed" not in result.stderr and in_slot(result.stdout.strip()) == [".env", "a.log"]


def test_a_signature_is_taken_only_once_a_write_would_change_it(tmp_path, monkeypatch):
    def coarse(stat):
        """Linux now makes times finer for a file that has been looked at, and other systems do not."""

        def rounded(*arguments, **options):
            found = stat(*arguments, **options)
            times = {f"st_{kind}time_ns": getattr(found, f"st_{kind}time_ns") // 10**8 for kind in "mc"}
            return os.stat_result(found, times)

        return rounded

    for name in ("stat", "lstat"):
        monkeypatch.setattr(os, name, coarse(getattr(os, name)))
    for _ in range(3):
        write(tmp_path, {"seed": "one"})
        taken = seeding.signatures(os.fspath(tmp_path), ["seed"])
        write(tmp_path, {"seed": "two"})
        assert seeding.signature(f"{tmp_path}/seed") != taken["seed"] != []
