"""Taking a slot: choosing or making one, and setting it up for its holder."""
