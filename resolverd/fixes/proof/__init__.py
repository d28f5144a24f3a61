"""Decides from the checks' results whether a change fixes the reported error."""
