"""The reaper: it runs a command, and ends every process that the command leaves behind.

The supervisor forks the guardian, which starts the command. If either dies, the other ends the leaks.
`treeward.process.spare` decides which processes are left running, for the reaper and the pool alike.
"""
