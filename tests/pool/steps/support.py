"""A repository with one step, which notes each of its runs in the scratch home."""

import json
from pathlib import Path

from tests.support import treeward
from tests.support.pool import configure, land

INSTALL = "mkdir -p node_modules/dep && cp -n lock node_modules/dep/index.js"


def step(run=INSTALL, outputs=("node_modules",), inputs=("lock",), shared=False):
    counted = json.dumps(f"echo >> ~/runs; {run}")
    named = "" if outputs is None else f"outputs = {json.dumps(outputs)}\n"
    named += "shared = true\n" if shared else ""
    return f"[[prepare]]\nrun = {counted}\ninputs = {json.dumps(inputs)}\n{named}"


def set_up(repo, settings, *, trust=True):
    land(repo, {"lock": "one", ".gitignore": "node_modules/\n/made/\n*.log\n.env\n"})
    configure(repo, settings)
    if trust:
        treeward("trust")


def runs():
    counter = Path.home() / "runs"
    return len(counter.read_text()) if counter.exists() else 0


def installed(path):
    found = (each for each in (path / "node_modules").rglob("*") if each.is_file())
    return {str(each.relative_to(path / "node_modules")): each.read_text() for each in found}
