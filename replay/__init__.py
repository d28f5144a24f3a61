"""Sends real projects' bug fixes, and made-up ones, through resolverd, and counts the verdicts."""
