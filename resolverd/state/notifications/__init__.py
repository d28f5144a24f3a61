"""Telling a person what happened, without ever holding up a report."""
