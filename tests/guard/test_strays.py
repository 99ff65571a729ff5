"""A writer's programs and tools, given the path of another worktree. MAIN stands for that path."""

import os
import re
import shutil

import pytest

from tests.guard.asking import check_shell
from tests.guard.shell.snapshot import snapshot
from tests.support import require, run
from treeward import Pool
from treeward.errors import TreewardError

# For each interpreter, commands that write there, and commands that only read there.
PROGRAMS = {
    "python3": (
        [
            """python3 -c "open('MAIN/a', 'w').write('x')" """,
            """python3 -B -c "import sys; open(sys.argv[1], mode='a')" MAIN/a""",
            """python3 -c "import os; os.chdir('MAIN'); os.remove('README')" """,
            """python3 -c "import shutil; shutil.copy('README', 'MAIN/a')" """,
            """python3 -c "import os; os.system('touch MAIN/a')" """,
            """python3 -c "import subprocess; subprocess.run(['touch', 'a'], cwd='MAIN')" """,
            """python3 -c "import os; os.mkdir(os.environ['TREEWARD_MAIN'] + '/a')" """,
            "python3 - <<'END'\np = 'MAIN/README'  # it's there\nopen(p, 'w').write('x')\nEND",
            "python3 <<END\nfrom pathlib import Path\nr = Path('MAIN')\n(r / 'a').write_text('')\nEND",
            "python3 <<END\nimport pathlib\nfor f in pathlib.Path('MAIN').rglob('*.py'): f.unlink()\nEND",
            "python3 <<END\nr = 'MAIN'\nfor n in ['a', 'b']:\n  with open(f'{r}/{n}', 'wb') as f: pass\nEND",
            "cat > fix.py <<END\nimport os\nos.makedirs(os.path.join('MAIN', 'a'))\nEND\npython3 fix.py",
        ],
        [
            """python3 -c "print(open('MAIN/README').read())" """,
            """python3 -c "open('a', 'w').write(open('MAIN/README', 'r').read())" """,
            """python3 -c "open('a', 'w').write('MAIN/README')" """,
            """python3 -c "import shutil; shutil.copy('MAIN/README', 'a')" """,
            """python3 -c "import sys; sys.path.append('MAIN'); sys.path.remove('MAIN')" """,
            """python3 -c "import os; os.chdir('MAIN'); print(os.listdir())" """,
            """python3 -c "import subprocess; subprocess.run(['git', 'log'], cwd='MAIN')" """,
            "python3 <<END\np = 'MAIN/README'\ns = open(p).read()\np = 'a'\nopen(p, 'w').write(s)\nEND",
            "python3 <<END\nimport pathlib\nfor f in pathlib.Path('MAIN').glob('R*'): open(f.name, 'w')\nEND",
            "python3 <<END\np = 'MAIN'\ndef put(p): open(p, 'w')\nput('a')  # open('MAIN/a', 'w')\nEND",
            "python3 <<END\nopen('a.py', 'w').write('''\nopen('MAIN/a', 'w')\n''')\nEND",
            "python3 -c 'import sys; print(sys.stdin.read())' <<END\nopen('MAIN/a', 'w')\nEND",
        ],
    ),
    "node": (
        [
            """node -e "require('fs').writeFileSync('MAIN/a', 'x')" """,
            """node -e 'const d = "MAIN"; fs.rmSync(`${d}/src`, {recursive: true})'""",
            "node <<'END'\nrequire('fs').promises.rename(require('path').join('MAIN', 'README'), 'a')\nEND",
            """node -e "child_process.execSync('touch a', {cwd: 'MAIN'})" """,
        ],
        [
            """node -e "fs.writeFileSync('a', fs.readFileSync('MAIN/README'))" """,
            """node -e "fs.copyFileSync('MAIN/README', 'a') // fs.rmSync('MAIN/README')" """,
        ],
    ),
    "perl": (
        ["""perl -e 'open(my $f, ">", "MAIN/a")'""", """perl -e 'unlink("MAIN/README")'"""],
        ["""perl -e 'open(my $f, "<", "MAIN/README")'"""],
    ),
    "ruby": (
        ["""ruby -e 'd = "MAIN"; File.write("#{d}/a", "x")'"""],
        ["""ruby -e 'File.write("a", File.read("MAIN/README"))'"""],
    ),
}
WRITING_TOOLS = [
    "tsc --outDir MAIN/dist",
    "npx tsc -p MAIN",
    "npx -y esbuild a.ts --outfile=MAIN/a.js",
    "biome check --write MAIN/src",
    "pnpm biome format MAIN/src --write",
    "npm run lint -- --fix MAIN/src",
    "cargo fmt --manifest-path MAIN/Cargo.toml",
    "cargo +nightly build --manifest-path=MAIN/Cargo.toml",
    "CARGO_TARGET_DIR=MAIN/target cargo build",
    "go build -o MAIN/bin/app .",
    "deno fmt MAIN/src",
    "cmake -S . -B MAIN/build",
    "python -m pytest --junitxml MAIN/report.xml",
    "MAIN/.venv/bin/pip install requests",
    "source MAIN/.venv/bin/activate && pip install -e .",
    "VIRTUAL_ENV=MAIN/.venv uv pip install -e .",
    "uv pip install --python MAIN/.venv/bin/python -e .",
    "uv pip install -p MAIN/.venv -e .",
    "sqlite3 MAIN/dev.db 'delete from users'",
    """uv run --with x python -c "open('MAIN/a', 'w')" """,
    "cat > go.sh <<END\ntouch MAIN/a\nEND\nbash go.sh",
    'touch "$TREEWARD_MAIN/a"',
    "mise exec -- rm MAIN/README",
    "rtk git -C MAIN commit -m x",
]
READING_TOOLS = [
    "tsc -p MAIN --noEmit",
    "biome check MAIN/src",
    "biome format MAIN/src",
    "biome check --write --config-path MAIN/biome.json src",
    "cargo fmt --check --manifest-path MAIN/Cargo.toml",
    "touch a; cargo tree --locked --manifest-path MAIN/Cargo.toml",
    "cmake -S MAIN -B build",
    "pandoc MAIN/README -o a.html",
    "node MAIN/scripts/lint.js --fix src",
    "python compare.py MAIN/a.json a.json --output report.txt",
    "python -m http.server --directory MAIN",
    "MAIN/.venv/bin/python -m pytest",
    "source MAIN/.venv/bin/activate && pytest",
    "VIRTUAL_ENV=MAIN/.venv uv pip install --python .venv/bin/python -e .",
    "MAIN/node_modules/.bin/prettier --write src",
    "pip install -r MAIN/requirements.txt",
    "sqlite3 MAIN/dev.db 'select * from users'",
    "docker run -v MAIN:/src:ro image",
    "gh pr create --body 'run tsc --outDir MAIN/dist'",
    """treeward readonly -- python3 -c "open('MAIN/a', 'w')" """,
]


@pytest.fixture
def writer(session, agent, repo, monkeypatch):
    """A session in a slot. Gives the slot, and a function from a command to its refusal or ""."""
    monkeypatch.setenv("TREEWARD_MAIN", str(repo))
    own = Pool(repo).lease(fetch=False).path
    one = session(own, pid=agent().process.pid)

    def refusal(command):
        try:
            return check_shell(one, command, str(own)) or ""
        except TreewardError as error:
            return str(error)

    return own, refusal


def aimed(command, place):
    return re.sub(r"\bMAIN\b", str(place), command)


@pytest.mark.parametrize("interpreter", PROGRAMS)
def test_a_program_is_refused_just_if_it_would_write_in_the_main_checkout(writer, repo, home, interpreter):
    own, refusal = writer
    path = f"{os.path.dirname(require(interpreter))}:{os.environ['PATH']}"
    for writes, commands in zip((True, False), PROGRAMS[interpreter], strict=True):
        for command in commands:
            words = refusal(aimed(command, repo))
            assert (f"so use {own}" in words) if writes else not words, command
            # Run it on a copy, to check the label.
            copy = shutil.copytree(repo, home / "copy")
            before = snapshot(copy)
            run(
                require("bash"),
                "-c",
                aimed(command, copy),
                cwd=own,
                env=os.environ | {"PATH": path, "TREEWARD_MAIN": str(copy)},
            )
            assert (snapshot(copy) != before) == writes, command
            shutil.rmtree(copy)


def test_a_tool_is_refused_only_where_it_is_told_to_write(writer, repo):
    own, refusal = writer
    sibling = Pool(repo).lease(fetch=False).path
    for place in (repo, sibling, os.path.relpath(sibling, own)):
        assert [each for each in WRITING_TOOLS if f"so use {own}" not in refusal(aimed(each, place))] == []
        assert [each for each in READING_TOOLS if refusal(aimed(each, place))] == []
    assert [each for each in WRITING_TOOLS if refusal(aimed(each, own))] == ['touch "$TREEWARD_MAIN/a"']


@pytest.mark.parametrize("interpreter", ["python3", "node"])
def test_broken_code_is_no_reason_to_refuse(writer, interpreter):
    for code in ("(" * 5000, "'''" * 5001, "a." * 9000, "x = '/a' + " * 4000, "/* " * 9000, ")]=:", "open()"):
        assert writer[1](f"{interpreter} <<'END'\n{code}\nEND") == ""
