"""Watching, ordering and housekeeping: the engine that `run` and `once` share."""
