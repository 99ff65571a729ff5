"""Giving a slot back, or removing it."""
