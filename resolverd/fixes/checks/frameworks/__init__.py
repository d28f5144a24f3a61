"""Asks each test runner for the result of every test, and for a run of only some tests."""
