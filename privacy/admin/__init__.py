"""Importing these registers the lists, pages and panels."""

from privacy.admin import deletions, exports, holds, panels, policies

__all__ = ["deletions", "exports", "holds", "panels", "policies"]
