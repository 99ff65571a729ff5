"""Saved work: putting it into the store, and getting it back."""
