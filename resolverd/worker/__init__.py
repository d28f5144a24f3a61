"""`resolverd worker`: makes fixes for other machines, in its own clones and with its own fixers."""
