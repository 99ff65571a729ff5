"""Version control behind one Protocol: the only code that starts git or jj."""
