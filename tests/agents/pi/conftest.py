import compileall
import os
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

from tests.agents.pi.driver import EXTENSION, Rpc
from tests.support import ROOT, make_repo, run


@pytest.fixture(scope="session")
def wheel_python(tmp_path_factory):
    """The Python of a fresh environment that has treeward from its wheel, and not from the source tree."""
    place = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", place, cwd=ROOT)
    venv.create(place / "venv", symlinks=True)
    [packages] = place.glob("venv/lib/*/site-packages")
    with zipfile.ZipFile(next(place.glob("*.whl"))) as wheel:
        wheel.extractall(packages)
    compileall.compile_dir(packages, quiet=1)
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return place / "venv" / "bin" / "python"


@pytest.fixture(scope="session")
def installed(wheel_python, tmp_path_factory):
    """A home in which the wheel's `treeward setup pi` has run."""
    place = tmp_path_factory.mktemp("installed")
    run(wheel_python, "-m", "treeward", "setup", "pi", cwd=place, env={"HOME": str(place)})
    (place / "jiti").mkdir()
    return place


@pytest.fixture
def guarded(agents, installed, home):
    """`agents`, with the guard in Pi. Sharing one copy and Pi's cache of it halves each start."""
    (home / EXTENSION).parent.mkdir()
    (home / EXTENSION).symlink_to(installed / EXTENSION)
    Path(os.environ["TMPDIR"], "jiti").symlink_to(installed / "jiti")
    return agents


@pytest.fixture
def pi(guarded):
    """Starts a guarded Pi in RPC mode."""
    return lambda *flags, **options: Rpc(guarded, *flags, **options)


@pytest.fixture
def other_repo(home):
    return lambda name: make_repo(home.parent / name, origin=None)
