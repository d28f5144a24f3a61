"""Injects faults into real resolverd processes, from outside. Linux only."""
