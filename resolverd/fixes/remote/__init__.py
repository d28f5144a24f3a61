"""Cursor's cloud and GitHub. Runners write down what they want here, and one thread makes the requests."""
