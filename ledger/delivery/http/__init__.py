"""Requests to addresses that users give: only to allowed networks, and bounded in time and size."""
