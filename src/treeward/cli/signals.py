"""How a command that is in the middle of somebody's work takes a request to stop."""

import signal
import sys


def unwind_on_termination() -> None:
    """As after Ctrl-C, the task gets its own files back."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda received, _: sys.exit(128 + received))
