-- name: any_stale
SELECT 1 FROM ledger_data_keys WHERE master_id <> %s AND wrapped IS NOT NULL LIMIT 1

-- name: page_end
SELECT key_id FROM ledger_data_keys WHERE key_id > %s ORDER BY key_id OFFSET %s LIMIT 1

-- name: lock_stale
-- An erasure holds the keys that it destroys, so none is written back. Skipping them rules out a deadlock.
SELECT key_id, master_id, wrapped FROM ledger_data_keys
WHERE key_id > %s AND key_id <= %s AND master_id <> %s AND wrapped IS NOT NULL FOR UPDATE SKIP LOCKED

-- name: rewrap
UPDATE ledger_data_keys key SET master_id = %s, wrapped = new.wrapped
FROM unnest(%b::text[], %b::bytea[]) AS new (key_id, wrapped) WHERE key.key_id = new.key_id

-- name: writers
SELECT backend_xid::text FROM pg_stat_activity
WHERE datname = current_database() AND backend_xid IS NOT NULL AND pid <> pg_backend_pid()
