"""Activating Pi packages at the model's request."""
