"""The guard in Copilot CLI."""
