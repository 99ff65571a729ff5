"""Adapters that translate one host's events into guard calls."""
