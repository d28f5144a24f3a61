"""Reads code with a parser, in one vocabulary for every language."""
