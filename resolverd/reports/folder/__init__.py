"""One repo's report folder. This is the only code that writes there."""
