"""Keeping tasks up with their bases. `operations.py` leads to the rest."""
