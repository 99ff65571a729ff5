"""Working out what a parsed command would change."""
