"""Backups, restores, and what must outlive a restore: the journal of erasures. See docs/guides/backup.md."""
