"""Decisions that were taken on the platform, years ago or a minute ago. Each is an `Action` or a `Suspension`."""
