"""What resolverd keeps in state_dir: the ledger, known answers, notifications and the event log."""
