"""Our own record, in state_dir. Reports never depend on it, so losing it loses none."""
