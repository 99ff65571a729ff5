"""Slots that are ready to work: the `[[prepare]]` steps, kept copies of their outputs, and `keep_ready`."""
