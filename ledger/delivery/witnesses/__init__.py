"""Outside witnesses, which cosign our checkpoints, and refuse to once they have seen another history."""
