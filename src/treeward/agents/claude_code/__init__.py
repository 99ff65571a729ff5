"""The guard in Claude Code."""
