"""A Hypothesis state machine that interleaves resolverd's work with a user's, in a real git repo."""
