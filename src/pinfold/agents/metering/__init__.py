"""Check each place where an application counts tokens against the ledger."""
