"""What the gate keeps between runs: the records, the SQLite file that holds them, exports."""
