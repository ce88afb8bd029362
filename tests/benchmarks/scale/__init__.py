"""A ledger that grows to any size with every table in use, and the time of all that users call on it."""
