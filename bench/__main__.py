"""Runs the named groups, or all. Each is a module here with `rows(scratch: Path) -> Iterator[Row]`."""

import importlib
import os
import sys
import tempfile
from pathlib import Path

GROUPS = ("pool", "ready", "tasks", "background", "sync", "dashboard", "commands", "reaper", "guard")
BY_NAME = ("scale",)  # too slow to run every time


def isolate(scratch: Path) -> None:
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    kept = {name: value for name, value in os.environ.items() if name.startswith("BENCH_")}
    os.environ.clear()
    os.environ.update(kept, PATH=path, LANG="C.UTF-8", GIT_CONFIG_NOSYSTEM="1")
    for variable in ("HOME", "TMPDIR", "XDG_RUNTIME_DIR"):
        (scratch / variable).mkdir(mode=0o700)
        os.environ[variable] = str(scratch / variable)
    (scratch / "HOME" / ".gitconfig").write_text(
        "[user]\nname = Bench\nemail = bench@example.invalid\n[init]\ndefaultBranch = main\n[gc]\nauto = 0\n"
    )
    os.chdir(scratch)


def main() -> int:
    missed = False
    if unknown := set(sys.argv[1:]).difference(GROUPS, BY_NAME):
        sys.exit(f"no group is named {min(unknown)!r}; the groups are {', '.join([*GROUPS, *BY_NAME])}")
    for module in [importlib.import_module(f"bench.{group}") for group in sys.argv[1:] or GROUPS]:
        with tempfile.TemporaryDirectory(prefix="treeward-bench-") as scratch:
            isolate(Path(scratch).resolve())
            for row in module.rows(Path(scratch).resolve()):
                over = row.limit is not None and row.value > row.limit
                missed |= over
                verdict = "" if row.limit is None else f"{'OVER' if over else 'ok'}, limit {row.limit:g}"
                print(f"{row.work:<56}{row.value:>8.2f} {row.unit:<3} {verdict:<18}{row.detail}", flush=True)
            os.chdir("/")
    return int(missed)


sys.exit(main())
