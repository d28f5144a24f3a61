"""Faults thrown at real resolverd processes from outside. Linux only."""
