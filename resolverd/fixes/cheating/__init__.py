"""Looks in a change for signs that it only satisfies its test. Each is a doubt, for a person to settle."""
