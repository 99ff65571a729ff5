"""The ignored files of a slot: caches, seeds, and what must go to the rescue."""
