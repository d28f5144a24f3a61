"""`resolverd connect`: puts our hooks into a coding agent's settings, and takes them out."""
