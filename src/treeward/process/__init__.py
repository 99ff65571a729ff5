"""Processes: who they are, whether they live, and ending them. Nothing here knows of git."""
