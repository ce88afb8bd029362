"""Subscribers outside ModLedger, reached by signed HTTP requests."""
