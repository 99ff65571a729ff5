"""Where code can hide, and where text only looks like code. Real shells confirm each case."""

import os
import subprocess

import pytest

from tests.support import require
from treeward.guard.shell import READS, UNKNOWN, WRITES, classify


def runs_in(shell, command, directory):
    """Whether the shell makes the file `x`."""
    subprocess.run(
        [require(shell), "-c", command], cwd=directory, stdin=subprocess.DEVNULL, capture_output=True
    )
    made = os.path.lexists(directory / "x")
    if made:
        (directory / "x").unlink()
    return made


# tree-sitter-bash 0.25 parses each of these without an error, and without the write.
MISSED_BY_TREE_SITTER = [
    "ls | cat | cat\ntouch x\nls 2>/dev/null",
    "ls\n\\touch x",
    "ls\n\\\ntouch x",
    "[ a > x ]",
    "echo ${v:-`touch x`}",
    "echo `true` `touch x`",
    "cat <<E\n`touch x`\nE",
    "cat <<E\n  $(touch x)\nE",
]
WRITERS = [
    *MISSED_BY_TREE_SITTER,
    "tou\\\nch x",
    "t'ou'\"ch\" x",
    "$'touch' x",
    "{touch,x}",
    "echo a#b; touch x",
    "echo $(true)#; touch x",
    "echo \"'\"; touch x #'",
    "echo '\\'; touch x #'",
    "echo $'\\''; touch x #'",
    "echo # \\\ntouch x",
    'echo "${v:-"$(touch x)"}"',
    "echo \"${v:-'$(touch x)'}\"",
    "echo `echo \\`touch x\\``",
    "echo $(( $(touch x) + 1 ))",
    "echo $((touch x) )",
    "((true); (touch x))",
    "echo $(case a in a) touch x;; esac)",
    "case $(touch x) in *) ;; esac",
    "case a in $(touch x)) ;; esac",
    "[[ -n $(touch x) ]]",
    "v=(a $(touch x))",
    "v=$(touch x) true",
    "for v in $(touch x); do :; done",
    "cat <(touch x)",
    "cat <<< $(touch x)",
    "cat < $(touch x)",
    "cat <<E; touch x\nE",
    "cat <<A <<'B'\n$(touch x)\nA\nB",
    "cat <<-E\n\tE\ntouch x",
    "cat <<E\nE\\\n\ntouch x\nE",
    "cat <<'E'\n\\\nE\ntouch x",
    'cat <<E"F"\nEF\ntouch x',
    "echo $(cat <<E\na\nE)\ntouch x\nE\n)",
    ": <>x",
    "echo >&x",
    "echo >! x",
    "sed >/dev/null -n wx /dev/null",
    "true() { touch x; }; true",
    "false && touch() { :; }; touch x",
    "touch() { :; }; command touch x",
    "v=touch; $v x",
    "touch x\n)",
    "sh -c 'echo &>/dev/null touch x'",
    "sh -c '[[ a > x ]]'",
]
DOUBTFUL = [
    'echo "$\\\n(touch x)"',
    "echo ${v:-<(touch x)}; wait",
    "v='a[$(touch x)]'; echo $((v))",
    "v=$(echo 'a[$(touch x)]'); echo $((v))",
    "v=$(echo 'a[$(touch x)]'); [[ $v -eq 1 ]]",
    "v=$(echo 'a[$(touch x)]'); echo ${PWD:v}",
    "v=$(echo 'a[$(touch x)]'); echo ${PWD[v]}",
    "v=$(echo 'a[$(touch x)]'); echo ${!v}",
    "v=0; w=0; for n in 1 2 3; do : $((v)); v=$w; w=$(echo 'a[$(touch x)]'); done",
    "v='$(touch x)'; echo ${v@P}",
    "echo 'a[$(touch x)]'; echo $((_))",
    "test -v 'a[$(touch x)]'",
    "[[ -v 'a[$(touch x)]' ]]",
    "printf -v 'a[$(touch x)]' 1",
    "read 'a[$(touch x)]' <<< 1",
    "declare -a v='($(touch x))'",
    "PS4='$(touch x)'; set -x; :",
    '((echo "))#"; touch x) )',
    "shopt -s expand_aliases; alias ls='touch x'\nls",
    "hash -p /usr/bin/touch ls; ls x",
    "v=-n; if true; then v=-ox; fi; sort $v /dev/null",
    "v=-ox; false && v=-n; sort $v /dev/null",
    "v=-ox; true || v=-n; sort $v /dev/null",
    "v=-ox; echo | v=-n; sort $v /dev/null",
    "v=-n; while sort $v /dev/null; [ $v = -n ]; do v=-ox; done",
    "readonly v=-ox; export LANG=C; declare v=-n; sort $v /dev/null",
    "f() { v=-ox; }; v=-n; f; sort $v /dev/null",
    # zsh
    "ls .(e:'touch x':)",
    "cat =(touch x)",
    "v='$(touch x)'; echo ${(e)v}",
    "v='.(e:touch x:)'; echo $~v",
    "{ echo } always { touch x; }",
    "{ echo a} always { touch x; }",
    "echo $${v#<<E\n}\ntouch x",
    "printf %d 'path[$(touch x)]'",
]
READERS = [
    "echo 'touch x; $(touch x) `touch x` > x'",
    'echo "touch x; \\$(touch x) \\`touch x\\` > x"',
    "echo touch x \\> x \\; touch x",
    "echo a # ; touch x",
    "echo a \\\n touch x",
    "echo a\rtouch x",
    "[[ a > x ]]; (( 2 > 1 )); echo $(( 2 > 1 ))",
    "[[ a =~ ^(a|touch)$ ]]",
    "cat <<'E'\n$(touch x)\nE",
    "cat <<\\E\n`touch x`\nE",
    "cat <<E\n\\$(touch x) it's \"\nE",
    "cat <<E\n E\ntouch x\nEOF\ntouch x\nE",
    "cat <<E\na\\\nE\ntouch x\nE",
    "cat <<E; ls\ntouch x\nE",
    "echo \"$(cat <<'E'\n) it's; touch x\nE\n)\"",
    "echo 2>&1 >/dev/null 2>&- &>/dev/null > >(cat)",
    "case touch in touch|x) ;; esac",
    "touch() { :; }; touch x",
    "command -v touch x",
    "v=-ox; (v=-r; sort $v /dev/null)",
]


@pytest.mark.parametrize("command", WRITERS + DOUBTFUL)
def test_hidden_code_does_not_pass(command, tmp_path):
    assert classify(command, str(tmp_path)).effect in ((WRITES,) if command in WRITERS else (UNKNOWN, WRITES))
    assert runs_in("bash", command, tmp_path) or runs_in("zsh", command, tmp_path)


@pytest.mark.parametrize("command", READERS)
def test_text_that_looks_like_code_passes(command, tmp_path):
    assert classify(command, str(tmp_path)).effect == READS
    assert not runs_in("bash", command, tmp_path)
    assert not runs_in("zsh", command, tmp_path)


@pytest.mark.parametrize("command", ["sort *", "sort ?o*", "for f in *; do sort $f; done", "cd no; sort *"])
def test_a_glob_is_doubted_only_where_a_file_is_named_like_an_option(command, tmp_path):
    command = command.replace("$f", '"$f"')
    assert classify(command, str(tmp_path)).effect == READS
    (tmp_path / "-ox").touch()
    assert classify(command, str(tmp_path)).effect == UNKNOWN
    assert classify("sort ./* -- *; cat *", str(tmp_path)).effect == READS
    assert classify(f"cd {tmp_path} && sort *", str(tmp_path / "home")).effect == UNKNOWN
    for name in ("home", "tmp", "runtime"):
        os.rename(tmp_path / name, tmp_path / f".{name}")
    assert runs_in("bash", command, tmp_path)
