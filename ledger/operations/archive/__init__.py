"""Old sealed events, moved from PostgreSQL to Parquet files in Django's storage. See docs/guides/archive.md."""
