"""What the hosts that run a process for each hook have in common."""
