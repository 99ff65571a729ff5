"""A full disk, a read-only pool, other users and a stepped clock. `run` fails any test on a traceback."""

import json
import os
import subprocess

import pytest

from tests.support import require, require_pid_namespace, run, treeward, write
from tests.support.pool import Holder, advice, get, rescues, snapshot, start_ready, status_of, statuses

FULL_DISK = """
mkdir -p "$HOME/.treeward" && mount -t tmpfs -o size=1m none "$HOME/.treeward" || exit 9
slot=$(treeward get --lease)
echo edited > "$slot/README"
cat /dev/zero > "$HOME/.treeward/ballast"
for command in "get --lease" "return --force 1" "destroy --yes --include-leased --include-unlanded 1" \\
    "run -- true" "warm 1" "prune --yes" "status --json"; do
  treeward $command > /dev/null; echo $?
done
cat "$slot/README"
rm "$HOME/.treeward/ballast"
treeward return --force "$slot" && treeward status --json
"""


def test_a_full_disk_fails_plainly_and_loses_nothing(repo):
    result = run(*require_pid_namespace(), "sh", "-c", FULL_DISK)
    *codes, content, listed = result.stdout.splitlines()
    assert (codes, content) == (["1", "1", "1", "1", "1", "0", "0"], "edited")
    assert "No space left on device" in result.stderr
    assert [each["status"] for each in json.loads(listed)] == ["available"]


def test_a_read_only_pool_can_be_listed_but_not_changed(repo, spawn):
    path = get()
    write(path, {"README": "edited"})
    before = snapshot(path)
    Holder(spawn).die()
    script = 'mount --bind -o ro "$HOME/.treeward" "$HOME/.treeward" && exec treeward "$@"'

    def read_only(*arguments, status):
        return run(require("unshare"), "-Urm", "sh", "-c", script, "sh", *arguments, status=status)

    require_pid_namespace()
    assert len(json.loads(read_only("status", "--json", status=0).stdout)) == 2
    for command in (
        "get --lease",
        "get --lease --no-fetch",
        "return --force 1",
        "lease 2",
        "destroy --yes 2",
    ):
        assert "Read-only file system" in read_only(*command.split(), status=1).stderr
    assert snapshot(path) == before


def test_an_unprivileged_user_beside_other_users_processes(repo, spawn):
    if os.geteuid() != 0:
        pytest.skip("only root can start a process as another user")
    run("chown", "-R", "65534:65534", repo.parent)
    # The one capability lets it read a Python that is installed under root's home.
    caps = "+dac_read_search"
    nobody = [require("setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups", f"--inh-caps={caps}"]
    nobody += [
        f"--ambient-caps={caps}",
        "--securebits=+no_setuid_fixup",
        "env",
        "PYTHONDONTWRITEBYTECODE=1",
        "treeward",
    ]
    lease = json.loads(run(*nobody, "get", "--lease", "--json", "--lease-holder-pid", os.getpid()).stdout)
    tagged = {**os.environ, "TREEWARD_TAGS": lease["lease_id"]}
    roots = start_ready(spawn, "echo; read line", env=tagged, stdin=subprocess.PIPE)
    assert json.loads(run(*nobody, "status", "--json").stdout)[0]["status"] == "leased"
    run(*nobody, "return", lease["path"])
    run(*nobody, "run", "--", "sh", "-c", "sleep 100 & touch note.log")
    assert json.loads(run(*nobody, "status", "--json").stdout)[0]["status"] == "available"
    assert roots.poll() is None

    run(*nobody, "run", "x", "--", "true")
    write(lease["path"], {"data.log/by a container": "x"})
    run(*advice(run(*nobody, "park", "x", status=3).stderr, "sudo ")[1:])
    run(*nobody, "park", "x")

    write(lease["path"], {"cache/by a container": "x", "cache/CACHEDIR.TAG": ""})
    assert "not yours to delete" in run(*nobody, "prune", "--yes").stderr
    assert run(*nobody, "status", "--json").stdout == "[]\n"
    run(*nobody, "get", "--lease")


# Stepping the real clock would step it for the whole machine.
STEPPED_CLOCK = """
import time
real, gmtime = time.time, time.gmtime
time.time = lambda: real() + {step}
time.gmtime = lambda moment=None: gmtime(time.time() if moment is None else moment)
"""


@pytest.mark.parametrize("step", [-4e8, 4e8])
def test_a_stepped_clock_frees_and_expires_nothing(repo, spawn, step):
    holder, other = Holder(spawn), get()
    write(other, {"note": "x"})
    treeward("return", "--force", other)
    write(repo.parent, {"clock/sitecustomize.py": STEPPED_CLOCK.format(step=step)})
    stepped = {**os.environ, "PYTHONPATH": str(repo.parent / "clock")}
    assert status_of(holder.path, env=stepped)["status"] == "leased"
    assert get(env=stepped) == other
    assert len(rescues(env=stepped)) == 1 and "ago" in treeward("rescue", "list", env=stepped).stdout
    holder.die()
    assert [each["status"] for each in statuses(env=stepped)] == ["available", "leased"]
