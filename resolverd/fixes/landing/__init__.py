"""Delivers a fix to the checkout or to a branch, and undoes it."""
