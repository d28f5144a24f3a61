"""Takes one report from its claim to the archive."""
