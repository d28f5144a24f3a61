"""Knowing an error when it comes again, so that it is never paid for twice."""
