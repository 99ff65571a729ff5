"""Driving real jj as a holder would."""

import os

from tests.support import run, write


def jj(directory, *arguments, **options):
    return run("jj", "--no-pager", *arguments, cwd=directory, **options).stdout.rstrip("\n")


def clone(upstream, name, *flags):
    jj(upstream.parent, "git", "clone", *flags, "origin.git", name)
    return upstream.parent / name


def log(directory, revset, template="commit_id"):
    """One line for each commit, with no snapshot taken."""
    flags = ("--ignore-working-copy", "--no-graph", "-r", revset, "-T", f'{template} ++ "\\n"')
    return jj(directory, "log", *flags).splitlines()


def commit(directory, files, message="change"):
    write(directory, files)
    jj(directory, "commit", "-m", message)
    return log(directory, "@-")[0]


def operations(directory):
    return jj(directory, "op", "log", "--ignore-working-copy", "--no-graph", "-T", 'id ++ "\\n"')


def contents(path):
    return {
        str(each.relative_to(path)): (os.readlink(each) if each.is_symlink() else each.read_bytes(), mode)
        for each in path.rglob("*")
        if ".jj" not in each.relative_to(path).parts[:1] and (each.is_symlink() or each.is_file())
        for mode in [each.lstat().st_mode]
    }


def snapshot(path):
    """All that a holder could have done in a workspace, for comparing before and after."""
    change = "if(empty && !description, '', change_id) ++ parents.map(|p| p.commit_id()) ++ description"
    return log(path, "@", f"{change} ++ conflict ++ diff.git()"), contents(path)


def assert_clean(path, at):
    """As jj itself sees it: this takes a snapshot, and fails in a stale workspace."""
    assert "no changes" in (status := jj(path, "status")) and "Untracked" not in status
    assert log(path, "@", "description ++ bookmarks ++ parents.map(|p| p.commit_id())") == [at]
