"""Effects, culprits, targets, calls of treeward and limits. No command here is run."""

import os
import sys

import pytest

from tests.support import run
from treeward.errors import TreewardError
from treeward.guard.shell import READS, UNKNOWN, WRITES, classify

CWD = "/pool/mine"
INSTALLED = os.path.join(os.path.dirname(sys.executable), "treeward")

EFFECTS = {
    READS: """
        LC_ALL=C TZ=UTC sort f
        export GIT_PAGER=cat; git log
        /usr/bin/git status
        sort -t o -k 1 f
        sort -o /dev/null f
        tee /dev/stderr
        dd if=f bs=1 count=8
        git log --grep --output
        git log --oneline -- "$f"
        git log -S"$word" --author="$name"
        git show $(git log -1 --format=%H)
        git commit --help
        git config get user.name
        git reflog show main
        sed 's/[/]/w/;y/w/e/' f
        sed '/a/a w file; e date' f
        sed -n 'w /dev/stdout' f
        awk '{print ($1 > 2), "a|b > c"; x = $1 > 2 || $2 / 3 > 1 / 2}' f
        awk '/[^/]+>/ {print > "/dev/stderr"}' f
        find . -name -delete
        find . -exec grep "$word" {} +
        kill -0 123
        (( RANDOM % 2 == 0 ))
        treeward --version; treeward current --path
        treeward list --all; treeward ls --json; treeward diff; treeward diff x --stat -- src
        treeward --root /x guard who . --json
        treeward guard leases; treeward guard grants; treeward guard segment; treeward guard plan
        treeward rescue show 1; treeward return --help; treeward setup codex --help
        echo note | treeward handoff save --slug a
        treeward readonly -- python x.py | tail
        treeward readonly -- env PYTHONPATH=src sh -c 'make && ./x "$y"'
        treeward readonly -- git push --dry-run
    """,
    UNKNOWN: """
        PATH=. ls
        PATH=.; ls
        path=(.); ls
        functions=(ls ./x); ls
        for PATH in .; do ls; done
        read PATH; ls
        : ${PATH:=.}
        export LD_PRELOAD=./x.so
        env GIT_EXTERNAL_DIFF=./x git diff
        GIT_PAGER=./x git log
        GIT_TRACE=/x git status
        ANY=1 cat f
        set -a
        ./ls
        bin/git status
        $tool
        env -S 'ls -l'
        sudo ls
        f() { f | f & }; f
        command_not_found_handle() { :; }
        fish -c ls
        bash -i -c ls
        bash -c "ls $x"
        cat </dev/tcp/localhost/1
        echo 1<f >/dev/stdout
        sort "$x"
        sort -k $x f
        sort --compress-program=./x f
        uniq data/*
        xargs sort
        rg --pre ./x y
        find "$x"
        sed -f script f
        sed "s/a/$x/" f
        sed 's/a/b/e' f
        sed --expr='w x' f
        awk -f program f
        awk '{"date" | getline d}'
        git st
        git $verb
        git -c core.pager=./x log
        git -c alias.x=y status
        git --exec-path=. status
        git grep -Ovim x
        git log $(cat options)
        git log $(git rev-parse --sq-quote x)
        tar -tf a.tar -I ./x
        tar tfI a.tar ./x
        curl -K config
        npm --cache ls install
        echo 'unclosed
        ./treeward guard who
        ./treeward readonly -- ls
        python -m treeward guard who
        PYTHONPATH=. treeward readonly -- ls
        treeward readonly -- ls $(./x)
        treeward guard implement
        treeward guard $verb
        treeward run claude --help
        treeward diff x --output=patch
        treeward diff x --outp patch
        treeward diff --ext-diff
        treeward diff x "$option"
        treeward land x
        treeward park x
        treeward rename x y
        treeward resume x
        treeward run x -- ls
        treeward exec x -- ls
        treeward
    """,
    WRITES: """
        ./x; rm y
        sort --out=x f
        sort -T -- -o x f
        sort {-k,{1,-ox}} f
        xxd -ps f out
        git shortlog -n --output=x
        git branch --del x
        git branch --list --no-list x
        git clean -f -- -n
        git clean -fe -n
        git clean -fn --no-dry-run
        git config a.b --list
        git config edit
        git remote -v add a b
        git stash -m list
        git apply --stat --apply p
        awk '{if (1) /"/; print > "x" } #"'
        awk '{print > "/dev/null" "x"}'
        kill -10 123
        date 01010000
        sysctl a.b=1
        uv run ruff format
        treeward readonly -- rm x
        treeward readonly -- sh -c './x && chmod 0 y'
        treeward readonly -- docker exec box ls
        treeward readonly -- ls > out
        treeward readonly -- ls "$(rm x)"
        treeward handoff save --slug a > out
    """,
}


@pytest.mark.parametrize(
    ("command", "effect"),
    [(line.strip(), effect) for effect, lines in EFFECTS.items() for line in lines.strip().split("\n")],
)
def test_effect(command, effect):
    found = classify(command, CWD)
    assert found.effect == effect
    assert bool(found.culprit) == bool(found.reason) == (effect != READS)


def test_only_the_installed_treeward_is_trusted_by_path(tmp_path):
    (tmp_path / "treeward").symlink_to(INSTALLED)
    assert classify(f"{INSTALLED} readonly -- make", CWD).effect == READS
    assert classify(f"{tmp_path}/treeward guard who", CWD).effect == READS
    assert classify(f"{tmp_path}/home/treeward guard who", CWD).effect == UNKNOWN


def test_a_module_in_the_working_directory_is_not_the_standard_one(tmp_path):
    assert classify("python -m json.tool f", str(tmp_path)).effect == READS
    (tmp_path / "json.py").touch()
    assert classify("python -m json.tool f", str(tmp_path)).effect == UNKNOWN


@pytest.mark.parametrize(
    ("command", "culprit", "reason"),
    [
        ("ls && git  commit -m 'é ü' | cat", "git  commit -m 'é ü'", "git commit writes"),
        ("make; ls 2>> log; rm x", "2>> log", "it redirects output to a file"),
        ('echo "$(sed -ni p f)"', "sed -ni p f", "sed -i writes"),
        ("bash -c 'ls; pytest -q'", "pytest -q", "pytest is not a known reader"),
        ("ls\nif true", "if true", "it could not be parsed"),
        ("rm " + "x" * 500, "rm " + "x" * 114 + "...", "rm writes"),
    ],
)
def test_the_part_at_fault_is_named(command, culprit, reason):
    found = classify(command, CWD)
    assert (found.culprit, found.reason) == (culprit, reason)


TARGETS = {
    "echo x > a 2>>../b </c": "/pool/mine/a /pool/b",
    "touch ~/a $HOME/b \"${HOME}\"/c '~/d' $PWD/e": "~/a ~/b ~/c /pool/mine/~/d /pool/mine/e",
    "cp -r ../other/x ../other/y .": "/pool/mine",
    "cp -t /a /b /c": "/a",
    "mv /a /b": "/b /a",
    "ln -s /a /b; ln -s /c": "/b",
    "rsync -a --exclude /x /a/ /b; rsync /c host:d": "/b",
    "install -m 644 /a /b; install -d /c": "/b /c",
    "touch -r /a /b; chmod 644 /c; chmod -x /d; chown me /e": "/b /c /d /e",
    "sed -i s/a/b/ /a; sed -i '' -e s/a/b/ /b; sed -i -e /x/d ../c": "/a /b /pool/c",
    "sed -n 'w /a' /b; awk '{print > \"/c\"}' /d; perl -pi -e s/a/b/ /e": "/a /c /e",
    "sort /a -o /b; uniq /c /d; dd if=/e of=/f; tee /g /dev/null": "/b /d /f /g",
    "tar -C /a -cf /b .; tar xf /c -C /d; unzip /e -d /f": "/b /d /f",
    "mkdir /a/{b,c}; rm /d/*.o /e/$x $y/z": "/a/b /a/c /d /e",
    "find /a -delete; find /b -exec rm {} +; find /c -exec cp {} /d \\;": "/a /b /d",
    "git -C /a commit; git -C /b log; git -C /c -C d st": "/a /c/d",
    "git --git-dir=/a/.git --work-tree /b add .; git --git-dir=/c log": "/a/.git /b",
    "GIT_DIR=/a git commit; git commit": "/a",
    "git -C /a diff --output=/b": "/b",
    "git worktree add -b x /a main; git worktree remove /b; git clone /c /d": "/a /b /d",
    "make -C /a; npm install --prefix /b; env -C /c ./x; npx prettier -w /d": "/a /b /c /d",
    "cd /a && make": "/a",
    "cd /a && git log | head; ls > /b": "/b",
    "cd /a; echo > b": "/a/b",
    "cd ../a || exit; cd b; ./x": "/pool/a/b",
    "cd; ./x": "~",
    "(cd /a; ls); echo $(cd /b) > c; cd /d | cat; cd /e & rm f": "/pool/mine/c /pool/mine/f",
    "{ cd /a; }; ./x": "/a",
    "pushd /a; ls; popd; rm b; cd /c; cd -; rm d": "/pool/mine/b /pool/mine/d",
    "bash -c 'cd /a; ./x'; ./y": "/a",
    "cd $x; rm a /b": "/b",
    "if true; then cd /a; else rm b; fi; rm c": "/pool/mine/b",
    "d=/a; rm $d/b; for e in /c /d; do git -C $e pull; done": "/a/b /c /d",
    "f() { rm a; }; cd /b; f": "/b /b/a",
    "cd /a; treeward readonly -- make; treeward status": "",
    "cat > a <<'E'\nEOF\ncd /b; rm /c\nE": "/pool/mine/a",
}


@pytest.mark.parametrize("command", TARGETS)
def test_targets(command):
    assert classify(command, CWD).targets == tuple(map(os.path.expanduser, TARGETS[command].split()))


def test_symlinks_lead_where_the_program_would_go(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "home" / "deep")

    def targets(command):
        found = classify(command, str(tmp_path)).targets
        return [os.path.relpath(os.path.realpath(path), tmp_path) for path in found]

    assert targets("echo > link") == targets("rm -r link/") == ["home/deep"]
    assert targets("rm link") == targets("ln -sfn x link") == ["."]
    assert targets("touch link/../x") == ["home/x"]
    assert targets("cd link/..; make") == ["."]


@pytest.mark.parametrize(
    "template",
    [
        "treeward {}",
        "ls && /any/where/treeward {} >/dev/null",
        "$VENV/bin/treehouse {}",
        "python3.12 -I -m treeward {}",
        "python .venv/bin/treeward {}",
        "t=treeward; $t {}",
        "$(which treeward) {}",
        'echo "$(env A=1 timeout 5 treeward {})"',
        "sudo -E bash -lc 'treeward {}'",
        "eval treeward {}",
        "sh <<E\ntreeward {}\nE",
        "echo treeward {} | bash",
        "find . -exec treeward {} \\;",
        "uv run --with x treeward {}",
        "script -qc 'treeward {}' /dev/null",
        "tmux new -d 'treeward {}'",
        "treeward readonly -- treeward {}",
        "treeward reap -- treeward {}",
        "f() {{ treeward {}; }}",
        "for x (a) treeward {}",
    ],
)
def test_calls_of_treeward_are_found(template):
    assert ["guard", "implement"] in classify(template.format("guard implement"), CWD).controls


def test_computed_words_in_a_call_are_none():
    assert classify('treeward guard "$x" a* b', CWD).controls == (["guard", None, None, "b"],)
    assert classify("xargs treeward guard", CWD).controls == (["guard", None],)


@pytest.mark.parametrize(
    "command",
    [
        "echo treeward guard implement",
        "git commit -m 'treeward guard implement'",
        "cat > doc <<'E'\ntreeward guard implement\nE",
        "uv run mypy src/treeward $x",
    ],
)
def test_a_mention_is_no_call(command):
    assert classify(command, CWD).controls == ()


@pytest.mark.parametrize("delimiter", ["EOF", "'EOF'"])
def test_a_large_heredoc_is_within_the_limits(delimiter):
    body = 'if (a > b) { echo "$value ${other}" \\$x; }\nEOFError\n' * 4000
    found = classify(f"cat > f <<{delimiter}\n{body}EOF", CWD)
    assert len(body) > 200_000
    assert (found.effect, found.targets) == (WRITES, ("/pool/mine/f",))


EXCESSIVE = {
    "long": ("echo " + "x" * 1_000_000, "longer than"),
    "many commands": ("ls;" * 100_000, "too many parts"),
    "substitutions": ("echo " + "$(" * 5000, "nested"),
    "parameters": ("echo " + '"${a:-' * 5000, "nested"),
    "patterns": ("echo a" + "(a)" * 300_000, "too many parts"),
    "blocks": ("{ " * 5000, "nested"),
    "wrappers": ("env " * 5000 + "ls", "nested"),
    "payloads": ("eval " * 100 + "ls", "nested"),
    "calls": (
        "f0() { :; };" + "".join(f"f{n + 1}() {{ f{n}; f{n}; }};" for n in range(30)),
        "too many parts",
    ),
    "NUL": ("ls\0", "NUL"),
    "surrogate": ("ls \ud800", "no shell"),
}


@pytest.mark.parametrize("kind", EXCESSIVE)
def test_excessive_input_is_refused(kind):
    command, message = EXCESSIVE[kind]
    with pytest.raises(TreewardError, match=message):
        classify(command, CWD)


def test_classifying_loads_nothing_slow():
    code = """
import enum, sys  # every hook has enum already, through json
before = set(sys.modules)
from treeward.guard.shell import classify
classify("git log | sed -n 1p; npm test", "/")
print(*{name for name in set(sys.modules) - before if not name.startswith("treeward")})
"""
    assert set(run(sys.executable, "-c", code).stdout.split()) <= {"__future__"}


@pytest.mark.parametrize(
    ("command", "reads"),
    [
        ("rtk -u grep -rn x src | rtk proxy head", True),
        ("rtk find . -delete", False),
        ("rtk err sort -o f f", False),
        ("rtk gain --reset", False),
        ("file $(readlink -f $(command -v node))", True),
        ("sed -n 1p $(go env GOMODCACHE)/a/b.go", True),
        ("sed -n 1p $(go env GOFLAGS)", False),
        ("git log $(git tag --sort=-v:refname | head -1)", True),
        ("git log $(git tag -n)", False),
    ],
)
def test_wrapped_readers_and_arguments_that_cannot_be_options(tmp_path, command, reads):
    assert (classify(command, str(tmp_path)).effect == READS) == reads
