"""Cursor's cloud and GitHub. Runners store what they want done, and the poller's thread makes the HTTP requests."""
