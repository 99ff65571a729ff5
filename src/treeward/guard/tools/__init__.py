"""MCP tools, and others that no adapter knows. `judge` says what a call would write."""
