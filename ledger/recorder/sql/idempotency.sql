-- name: one
SELECT key_hash, given, event_id::text, aggregate_version, encode(audit_hash, 'hex'), created_at
FROM ledger_idempotency WHERE key_hash = %s

-- name: many
SELECT key_hash, given, event_id::text, aggregate_version, encode(audit_hash, 'hex'), created_at
FROM ledger_idempotency WHERE key_hash = ANY(%b::bytea[])
