"""Starts the child from a checkout that `pi install` has named. Any Python 3 must be able to parse this."""

import os
import sys

if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036 - no installer has checked this Python
        sys.exit(sys.executable + " is older than Python 3.11")
    sys.path.insert(0, os.path.abspath(os.path.join(__file__, "../../../..")))
    from treeward.agents.pi.child import main

    main()
