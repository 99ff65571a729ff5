"""Coming from treehouse."""
