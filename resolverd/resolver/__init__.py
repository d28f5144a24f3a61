"""Takes one report from its claim to the archive. Start with resolve.py."""
