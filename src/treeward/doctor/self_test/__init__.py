"""`treeward doctor --self-test`: the real commands, tried in a scratch directory and home."""
