"""From `run` until a task can run its tests, against `git worktree add` and the tool's own install.

The packages are made here and served on loopback, and each tool's cache is warm.
"""

import functools
import io
import json
import os
import shutil
import sys
import tarfile
import threading
import time
import zipfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from bench.measure import Row, ratio, run
from bench.pool import SMALL, Tool, make_repository

ROOT = Path(__file__).resolve().parent.parent
PACKAGES, FILES = 400, 50
# What a person would type, and the limit for a new slot.
INSTALLS = {
    "npm": ("npm ci", 0.25),
    "pnpm": ("pnpm install --frozen-lockfile", 1.3),
    "bun": ("bun install --frozen-lockfile", 3.5),
    "uv": ("uv sync --locked", 8),
}


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


def source(package: int, number: int) -> bytes:
    """About 8 kB, as is usual among installed packages."""
    return "".join(f"v{package}_{number}_{line} = '{os.urandom(12).hex()}'\n" for line in range(200)).encode()


def publish(served: Path) -> None:
    served.mkdir()
    for package in range(PACKAGES):
        name = f"p{package}"
        content = {f"lib{number // 10}/f{number}": source(package, number) for number in range(FILES)}
        with tarfile.open(served / f"{name}.tgz", "w:gz", compresslevel=1) as archive:
            manifest = json.dumps({"name": name, "version": "1.0.0"}).encode()
            for path, data in {"package.json": manifest, **content}.items():
                member = tarfile.TarInfo(f"package/{path}")
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))
        with zipfile.ZipFile(served / f"{name}-1-py3-none-any.whl", "w") as wheel:
            for path, data in content.items():
                wheel.writestr(f"{name}/{path}.py", data)
            wheel.writestr(
                f"{name}-1.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n"
            )
            wheel.writestr(f"{name}-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr(f"{name}-1.dist-info/RECORD", "")


def project(path: Path, program: str, address: str) -> Tool:
    make_repository(path, SMALL)
    names = [f"p{package}" for package in range(PACKAGES)]
    if program == "uv":
        needs = json.dumps([f"{name} @ {address}/{name}-1-py3-none-any.whl" for name in names])
        (path / "pyproject.toml").write_text(
            f'[project]\nname = "app"\nversion = "1"\ndependencies = {needs}\n'
        )
    else:
        (path / "package.json").write_text(
            json.dumps({"dependencies": {n: f"{address}/{n}.tgz" for n in names}})
        )
    (path / ".gitignore").write_text("node_modules/\n.venv/\ntreeward.toml\n")
    run(program, "sync" if program == "uv" else "install", cwd=path)
    run("sh", "-ec", "git add .; git commit -qm packages; git push -q origin main", cwd=path)
    tool = Tool("treeward", path)
    tool("init")
    tool("trust")
    return tool


def by_hand(tool: Tool, install: str) -> float:
    """This and `task` give the time at which tests could start."""
    path = tool.repository.parent / os.urandom(4).hex()
    run("git", "-C", tool.repository, "worktree", "add", "-q", path)
    run("sh", "-ec", install, cwd=path)
    return time.time()


def task(tool: Tool, *flags: str) -> float:
    return float(tool("run", f"task-{os.urandom(4).hex()}", *flags, "--", "date", "+%s.%N"))


def timed(work: Callable[[], float], together: int = 1) -> float:
    os.sync()  # or the last round's writes would be put down to this one
    with ThreadPoolExecutor(together) as threads:
        began = time.time()
        return max(threads.map(lambda _: work(), range(together))) - began


def measure(tool: Tool, program: str) -> Iterator[Row]:
    install, limit = INSTALLS[program]
    baseline, plain = f"git worktree add, {install}", functools.partial(by_hand, tool, install)
    task(tool)
    new, baselines = zip(*((timed(lambda: task(tool)), timed(plain)) for _ in range(5)), strict=True)
    yield ratio(f"a task in a new slot, {program}", list(new), list(baselines), baseline, limit)
    if program != "npm":
        return
    used = []
    for _ in range(5):
        tool("return", "1")
        used.append(timed(lambda: task(tool)))
    yield ratio("a task in a used slot, npm", used, list(baselines), baseline, 0.07)
    roots = [str(tool.repository.parent / f"empty{number}") for number in range(5)]
    pairs = [(timed(functools.partial(task, tool, "--root", each), 5), timed(plain, 5)) for each in roots]
    five, baselines = zip(*pairs, strict=True)
    yield ratio("five tasks at once in an empty pool, npm", list(five), list(baselines), "five by hand", 0.5)


def rows(scratch: Path) -> Iterator[Row]:
    os.environ["PATH"] += f"{os.pathsep}{ROOT / '.tools/bin'}"
    os.environ.update(TREEWARD_KEEP_READY="0", UV_PYTHON=os.path.realpath(sys.executable), DO_NOT_TRACK="1")
    for program in ("npm", "pnpm"):
        for key, value in {"audit": "false", "update_notifier": "false", "prefer_offline": "true"}.items():
            os.environ[f"{program}_config_{key}"] = value
    publish(scratch / "served")
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Quiet, directory=scratch / "served")
    ) as server:
        server.socket.listen(PACKAGES)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for program in filter(shutil.which, INSTALLS):
            yield from measure(
                project(scratch / program, program, f"http://127.0.0.1:{server.server_port}"), program
            )
        server.shutdown()
