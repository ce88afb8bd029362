"""Moderation's commands. Each locks, checks the rules and records, in one transaction."""
