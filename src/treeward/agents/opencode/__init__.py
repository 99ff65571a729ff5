"""The guard in OpenCode. plugin.js runs inside it, and sends its events to `treeward hook opencode`."""
