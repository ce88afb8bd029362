"""The built-in platforms, and the carrier of messages, register themselves when they are imported."""

from ledger.integrity.installation import after_restore
from moderation.connectors import carrier, discourse, mastodon, matrix, services

__all__ = ["carrier", "discourse", "mastodon", "matrix"]

after_restore.register(services.pause_after_restore)
