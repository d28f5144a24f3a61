"""Confines a fixer, and the code that it writes."""
