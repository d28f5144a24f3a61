"""Delivers a fix to the checkout or to a branch, and takes it back."""
