"""General helpers for files, locks, text, times and processes. Nothing here knows about reports."""
