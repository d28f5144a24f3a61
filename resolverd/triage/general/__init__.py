"""Readers for the output of any tool, which are asked when no tool's own reader finds an error."""
