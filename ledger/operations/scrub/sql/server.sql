-- name: may_vacuum_catalog
SELECT pg_has_role(datdba, 'USAGE') FROM pg_database WHERE datname = current_database()

-- name: is_superuser
SELECT current_setting('is_superuser')::boolean

-- name: next_segment
-- A switch does nothing in a segment that is still empty.
SELECT pg_walfile_name(pg_switch_wal() - 1) FROM pg_logical_emit_message(false, 'modledger', 'scrub')

-- name: segments
SELECT min(name), max(name) FROM pg_ls_waldir() WHERE name ~ '^[0-9A-F]{24}$'
