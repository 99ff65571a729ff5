"""The reaper: it runs a command, and ends every process that the command leaves behind."""
