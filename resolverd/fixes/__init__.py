"""All that a code fix needs, and nothing about claims or lanes. Start with make_fix.py."""
