-- name: one
SELECT key_hash, given, 0, event_id::text FROM ledger_idempotency WHERE key_hash = %s

-- name: many
-- The third column is the event's size. An archived one is only in the log, and an unsealed one is not there yet.
SELECT key_hash, given, coalesce(
    (SELECT size FROM ledger_log WHERE event_id = used.event_id),
    (SELECT octet_length(payload) + coalesce(octet_length(metadata), 0) FROM ledger_events WHERE event_id = used.event_id),
    0
), event_id::text
FROM ledger_idempotency used WHERE key_hash = ANY(%b::bytea[])
