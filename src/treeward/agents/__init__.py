"""Each host's adapter, which turns its events into guard calls, and its installer. See `registry`."""
