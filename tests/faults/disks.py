"""An ext4 image on a loop device. A copy of the image holds just what a power cut would leave."""

import ctypes
import os
import shutil
import sys
import uuid
from contextlib import contextmanager

import pytest

from tests.support import require, run

_CLONE_NEWNS = 0x20000
# As on XFS, a rename does not bring the file's content along. The journal commits only when asked to.
_OPTIONS = "loop,noauto_da_alloc,commit=600,noinit_itable"


@contextmanager
def private_mounts():
    """Whatever is mounted in here goes when it ends, or when this process dies."""
    if sys.platform != "linux" or os.geteuid() != 0:
        pytest.skip("only root on Linux can mount an image")
    libc, directory = ctypes.CDLL(None), os.getcwd()
    with open("/proc/thread-self/ns/mnt") as original:
        if libc.unshare(_CLONE_NEWNS):
            pytest.skip("mount namespaces are not available")
        try:
            run("mount", "--make-rprivate", "/")
            yield
        finally:
            assert libc.setns(original.fileno(), _CLONE_NEWNS) == 0
            os.chdir(directory)


class Disk:
    def __init__(self, scratch, place):
        self.place, self.image, self._scratch = place, scratch / "disk.image", scratch
        place.mkdir(parents=True, exist_ok=True)
        run(require("mkfs.ext4"), "-q", "-b", 4096, "-N", 4096, "-E", "lazy_journal_init", self.image, "32M")
        if run("mount", "-o", _OPTIONS, self.image, place, status=None).returncode:
            pytest.skip("loop devices are not available")

    def sync(self):
        run("sync", "--file-system", self.place)

    def commit_journal(self):
        with (self.place / "journal").open("a") as file:
            file.write("x")
            file.flush()
            os.fsync(file.fileno())

    def cut(self):
        """Lose power now, and start again."""
        self.restart_from(shutil.copy(self.image, self._scratch / "cut.image"))

    def restart_from(self, image):
        directory = os.getcwd()
        os.chdir("/")
        run("umount", self.place)
        self.image.unlink()
        os.rename(image, self.image)
        run("mount", "-o", _OPTIONS, self.image, self.place)
        boot = self._scratch / "boot-id"
        mounted = boot.exists()
        boot.write_text(f"{uuid.uuid4()}\n")
        if not mounted:
            run("mount", "--bind", boot, "/proc/sys/kernel/random/boot_id")
        os.chdir(directory)
