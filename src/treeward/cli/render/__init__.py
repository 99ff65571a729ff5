"""Wording results for people."""
