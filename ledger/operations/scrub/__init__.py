"""Clearing what erasures leave in PostgreSQL's files: dead rows, index entries, statistics and the write-ahead log."""
