"""A repo's checks: finding them, running them, and comparing their results."""
