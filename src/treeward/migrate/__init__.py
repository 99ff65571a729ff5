"""Taking over what users have stored with the tools that treeward replaces."""
