"""The yearly report. It is counted from the log's events up to a checkpoint, and never from a state table."""
