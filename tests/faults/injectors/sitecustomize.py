"""Loaded through PYTHONPATH: has the process signal itself just before its Nth change to the filesystem."""

import os
import signal
import sys

CHANGES = {"os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.symlink"}
seen = 0


def count(event, arguments):
    global seen
    if event not in CHANGES or "__pycache__" in str(arguments[0]):
        return
    seen += 1
    with open(f"{os.environ['FAULT_COUNTS']}/write-{seen}", "w"):
        pass
    if "FAULT_IMAGE" in os.environ:
        assert os.system(f"power-cut write-{seen}") == 0
    if os.environ["FAULT_POINT"] == f"write-{seen}":
        how = os.environ["FAULT_SIGNAL"]
        os.kill(0 if how == "GROUP" else os.getpid(), signal.SIGINT if how == "INT" else signal.SIGKILL)


sys.addaudithook(count)
