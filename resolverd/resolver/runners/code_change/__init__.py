"""The runner for playbooks that change code. It ties `fixes/` to the claim, the budget and the ledger."""
