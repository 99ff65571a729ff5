"""Reading the state of one working tree: its files, its index and its git directory."""
