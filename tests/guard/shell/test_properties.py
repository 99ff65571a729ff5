"""Generated commands. Real bash, zsh and sed are the judges of some."""

import contextlib
import os
import shlex
import subprocess

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.guard.shell.test_corpus import READERS, WRITERS
from tests.guard.shell.test_syntax import runs_in
from tests.support import require, require_linux
from treeward.errors import TreewardError
from treeward.guard.shell import READS, UNKNOWN, WRITES, classify
from treeward.guard.shell.table import git, system, tools


def examples(count):
    return settings(
        max_examples=count,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


def joined(pieces, separator="", **sizes):
    return st.lists(st.sampled_from(pieces), **sizes).map(separator.join)


SYNTAX = [
    *" \t\n;&|<>()'\"`\\$#{}[]*?~=,!-/:%@1aé\udcff",
    *("$(", "${", "$((", "))", "((", "[[ ", " ]]", "$'", "<<E\n", "<<'E'\n", "\nE\n", "<<<", "2>&1", ".."),
    *("if ", "then ", "fi", "for a in ", "do ", "done", "while ", "case a in ", ";;", "esac", "f() ", "a="),
    *("ls ", "cd ", "eval ", "sh -c ", "sed ", "awk ", "find -exec ", "git ", "treeward ", "rm "),
]
PROGRAMS = sorted(
    {
        *system.PROGRAMS,
        *system.WRAPPERS,
        *system.SHELLS,
        *tools.PROGRAMS,
        *(f"git {v}" for v in git.GIT.verbs),
    }
    | {*"sed awk find tar cp cd pushd popd read printf trap set export treeward perl dd".split()}  # noqa: SIM905
)
ARGUMENTS = "-- - '' $x \"$x\" * a a=b -c -m -e -i -o -v -I -C -exec {} + ';' --root readonly run".split()  # noqa: SIM905

# Each runs the command in the place of @, or of % where it is quoted as one word.
COMPOSITIONS = [
    *("true\n@", "@\ntrue", "true; @", "true && {\n@\n}", "false || {\n@\n}", "( @\n)", "! {\n@\n}"),
    *("{\n@\n} | cat", "echo | {\n@\n}", "{\n@\n} 2>/dev/null & wait", ":; time {\n@\n}", ": # it's\n@"),
    *("echo $( @\n)", 'echo "a$( @\n)b"', "v=$( @\n)", "echo ${u:-$( @\n)}", "cat <( @\n)"),
    *("cat <<< $( @\n)", "[[ -n $( @\n) ]]", "echo $(( 0$( @\n) ))", "v=(a $( @\n))"),
    *(
        "if @\nthen :; fi",
        "if false; then :; else\n@\nfi",
        "for v in a; do\n@\ndone",
        "case a in a)\n@\n;; esac",
    ),
    *("while :; do\n@\nbreak; done", "f() {\n@\n}; f", "cat <<'Z'\n'\nZ\n@"),
    *("eval %", "bash -c %", "zsh -fc %", "env LANG=C bash -euc %", "timeout 9 nice -n 1 bash -c %"),
    *("command bash -c %", "echo a | xargs bash -c %", "find . -maxdepth 0 -exec bash -c % \\;"),
]
# These hide what they run, or do more than run it.
OBSCURE = [
    "c=%; eval $c",
    "echo % | sh",
    "trap % EXIT",
    "sudo sh -c %",
    "treeward reap -- sh -c %",
    "fish -c %",
]


def compose(command, templates):
    for template in templates:
        command = (
            template.replace("@", command) if "@" in template else template.replace("%", shlex.quote(command))
        )
    return command


def nesting(templates):
    return st.lists(st.sampled_from(templates), min_size=1, max_size=4)


@examples(1000)
@given(
    st.text(max_size=30)
    | joined(SYNTAX, max_size=20)
    | st.tuples(st.sampled_from(PROGRAMS), joined(ARGUMENTS, " ", max_size=5)).map(" ".join)
)
def test_any_text_gets_an_answer(command):
    with contextlib.suppress(TreewardError):
        found = classify(command, "/pool/mine")
        assert found.effect in (READS, WRITES, UNKNOWN)
        assert len(found.culprit) <= 120
        assert found.effect != READS or not (found.targets or found.culprit)
        assert all(os.fsencode(path).startswith(b"/") for path in found.targets)
        os.fsencode(found.culprit + found.reason)


@examples(800)
@given(st.sampled_from(WRITERS), nesting(COMPOSITIONS + OBSCURE))
def test_a_writer_never_passes_inside_anything(writer, templates):
    assert classify(compose(writer, templates), "/pool/mine").effect != READS


@examples(400)
@given(
    st.sampled_from(READERS),
    nesting([each for each in COMPOSITIONS if "$((" not in each and "f()" not in each]),
)
def test_a_reader_still_passes_inside_readers(reader, templates):
    if classify(reader, "/pool/mine").effect == READS:
        assert classify(compose(reader, templates), "/pool/mine").effect == READS


@examples(100)
@given(templates=nesting(COMPOSITIONS))
def test_the_compositions_really_run_their_command(tmp_path, templates):
    require_linux("GNU's programs")
    require("zsh")  # one of the compositions starts it
    command = compose("touch x", templates)
    found = classify(command, str(tmp_path))
    assert found.effect == WRITES
    assert str(tmp_path / "x") in found.targets
    assert runs_in("bash", command, tmp_path)


# No slash, dot or tilde is among these, so whatever they spell stays in the scratch directory.
OPENINGS = [
    *" \n;'\"`\\#(){}$",
    "$(",
    "${v:-",
    "$'",
    "$((",
    "<<E\n",
    "<<'E'\n",
    "\nE\n",
    "\\\n",
    "[[ ",
    "echo ",
]


@examples(1000)
@given(before=joined(OPENINGS, max_size=4), after=joined([*OPENINGS, "))", " ]]"], max_size=3))
def test_shells_agree_that_what_passes_is_only_text(tmp_path, before, after):
    command = f"echo {before}touch x{after}"
    if classify(command, str(tmp_path)).effect == READS:
        assert not runs_in("bash", command, tmp_path)
        assert not runs_in("zsh", command, tmp_path)


SED = [*"sywe/[]\\;\n{}aib:#pg!, ", "s/a/b/", "/a/", "w x", "[:alpha:]"]


@examples(1000)
@given(joined(SED, min_size=1, max_size=7))
def test_sed_agrees_that_a_script_that_passes_is_harmless(script):
    if classify(f"sed -e {shlex.quote(script)}", "/").effect == READS:
        argv = ["sed", "--sandbox", "-e", script, os.devnull]
        assert b"sandbox" not in subprocess.run(argv, capture_output=True).stderr
