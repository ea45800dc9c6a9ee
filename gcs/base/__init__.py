"""What every layer may use: errors, ids, framing, quantities, the ledger and the log."""
