"""The built-in platforms register themselves when they are imported."""

from moderation.connectors import discourse

__all__ = ["discourse"]
