"""The event catalog: every type's fields and versions, for people and for CI. See docs/guides/schema-versions.md."""
