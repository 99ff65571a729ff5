"""Asks about a call of a session in this process, by the requests that every host makes."""

from treeward.guard.keeper.service import InProcess
from treeward.guard.question import Caller, Use


def check_shell(session, command, cwd):
    InProcess(session).check_command(Caller(cwd=cwd), command)


def check_writes(session, paths, cwd):
    return InProcess(session).check(Caller(cwd=cwd), Use(edits=paths))


def check_tool(session, name, arguments, cwd, annotations=None):
    InProcess(session).check_tool(Caller(cwd=cwd), name, arguments, annotations=annotations)
