"""Running the trials, for a report that can be pasted into a bug form."""

import os
import platform
import sys
from collections.abc import Iterable, Iterator

from treeward import files, text
from treeward.doctor import BROKEN, OK, Check, machine
from treeward.doctor.self_test import scratch as scratches
from treeward.doctor.self_test.trials import TRIALS, Absent
from treeward.errors import TreewardError
from treeward.process import table


def self_test(parent: str | None, names: Iterable[str] = TRIALS) -> Iterator[Check]:
    """`parent` is where the scratch directories go, if not in the temp directory."""
    yield from machine.programs()
    yield Check("system", OK, _system(parent))
    for name in names:
        yield _attempt(name, parent)


def _system(parent: str | None) -> str:
    psutil = f"psutil {sys.modules['psutil'].__version__}" if table.PORTABLE else "/proc"
    machine_id, boot_id, _ = table.place()
    with scratches.made(parent) as scratch:
        case = "ignores case" if files.has_other_spellings(str(scratch.top)) else "heeds case"
    hidden = [f"no {name} id" for name, value in (("machine", machine_id), ("boot", boot_id)) if not value]
    return ", ".join([platform.platform(), psutil, f"a filesystem that {case}", *hidden])


def _attempt(name: str, parent: str | None) -> Check:
    with scratches.made(parent) as scratch:
        try:
            scratch.furnish()
            return Check(name, OK, TRIALS[name](scratch))
        except Absent as absent:
            status, detail = absent.status, str(absent)
        except (TreewardError, OSError) as error:
            status, detail = BROKEN, text.failure(error)
        except Exception as error:  # whatever an untried system does belongs in the report
            status, detail = BROKEN, text.printable(repr(error))
    # The report is for strangers, and these paths may hold the user's name.
    for path, shown in ((str(scratch.top), "SCRATCH"), (os.path.expanduser("~").rstrip("/"), "~")):
        detail = detail.replace(path, shown) if path else detail
    return Check(name, status, detail)
