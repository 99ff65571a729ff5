"""`list --watch`. No other command loads Textual."""
