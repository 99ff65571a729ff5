"""Parsing a shell command."""
