"""Members' own proofs: the log holds a salted digest of the words that they read."""
