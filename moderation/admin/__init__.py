"""Importing these modules registers their pages, lists and panels."""

from moderation.admin import authorities, bulk_page, case_page, lists, panels, queue_page, record_page, target_pages

__all__ = ["authorities", "bulk_page", "case_page", "lists", "panels", "queue_page", "record_page", "target_pages"]
