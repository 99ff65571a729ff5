"""Running one of our modules in a fresh interpreter, whatever the caller's directory, path and variables."""

import os
import sys

from treeward.process import table
from treeward.reaper import marks, signals

WITNESS = "treeward.reaper.witness"
# The command is in a variable, so that `pkill -f treeward` does not take the shell along with the witness.
WITNESS_SHELL = '(trap "" HUP INT TERM; eval "$WITNESS" || echo withdrawn) &'
_START = (
    "import os, sys; _, module, os.environ['TREEWARD_PROCESS_BACKEND'], path, *rest = sys.argv; "
    "sys.path += path.split(os.pathsep); __import__(module); sys.exit(sys.modules[module].main(*rest))"
)


def command(module: str, *arguments: object) -> list[str]:
    """The command line that calls the module's `main` with the arguments as strings."""
    packages = ["treeward", "psutil"] if table.PORTABLE else ["treeward"]
    homes = (os.path.dirname(os.path.abspath(sys.modules[name].__path__[0])) for name in packages)
    # It must read the process table as we do, because each back end counts start times differently.
    backend = "portable" if table.PORTABLE else "native"
    path = os.pathsep.join(dict.fromkeys(homes))
    return [sys.executable, "-I", "-S", "-c", _START, module, backend, path, *map(str, arguments)]


def is_one(arguments: list[str]) -> bool:
    return _START in arguments


def is_witness(arguments: list[str]) -> bool:
    return WITNESS_SHELL in arguments or (is_one(arguments) and WITNESS in arguments)


def detach() -> int:
    """Fork a process that survives signals to its parent's group or tree. Returns what `os.fork` does."""
    signals.block([signals.HUP, signals.INT, signals.TERM])
    ready, starting = os.pipe()
    child = os.fork()
    if child:
        os.close(starting)
        os.read(ready, 1)
    else:
        os.setsid()
        os.chdir("/")
        marks.put(os.getpid(), marks.NONE)  # or an outer reaper could kill it before it has cleaned up
        os.close(starting)
    os.close(ready)
    return child
