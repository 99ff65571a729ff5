"""The guard in Pi. The extension in shim/ starts this package as its child, and all policy is here.

link.py          the messages between the two
child.py         the requests that the shim makes, and what it is told to show
commands.py      /plan, /implement and the rest, from the table in agents/commands.py
calls.py         the check of each tool call; subagents.py for those of pi-subagents
saved.py         the selection in Pi's session
tools.py         save_handoff and activate_pi_package; packages/ does the second
install.py       `treeward setup pi`; settings.py reads Pi's own files
from_checkout.py the child's start after `pi install`, with shim/from-checkout.js
"""

import os

PROTOCOL = 1  # shim/channel.js has the same number. An installed shim outlives upgrades of treeward.
SHIM = os.path.join(os.path.dirname(__file__), "shim")
