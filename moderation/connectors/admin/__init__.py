from moderation.connectors.admin import connections, enforcements

__all__ = ["connections", "enforcements"]
