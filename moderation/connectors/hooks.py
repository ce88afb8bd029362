"""The built-in platforms register themselves when they are imported."""

from moderation.connectors import discourse, mastodon, matrix

__all__ = ["discourse", "mastodon", "matrix"]
