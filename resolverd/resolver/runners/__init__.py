"""The ways to act on a report. Each is a function that meets `base.Runner`."""
