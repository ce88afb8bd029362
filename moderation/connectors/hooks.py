"""The built-in platforms, and the carrier of messages, register themselves when they are imported."""

from moderation.connectors import carrier, discourse, mastodon, matrix

__all__ = ["carrier", "discourse", "mastodon", "matrix"]
