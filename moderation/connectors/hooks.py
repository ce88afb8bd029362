"""The built-in platforms register themselves when they are imported."""

from ledger.operations.backup.restores import after_restore
from moderation.connectors import discourse, mastodon, matrix, services

__all__ = ["discourse", "mastodon", "matrix"]

after_restore.register(services.pause_after_restore)
