"""The guard in Codex."""
