"""Our own record, in state_dir. Losing it loses no report."""
