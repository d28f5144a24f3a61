"""The ledger: the SQLite record of attempts, spend and past outcomes. Losing it loses no report."""
