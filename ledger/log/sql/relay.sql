-- name: any_waiting
SELECT min(id) IS NOT NULL FROM ledger_outbox

-- name: waiting
SELECT entry.id, entry.partition, entry.event_id::text, length(event.payload) + coalesce(length(event.metadata), 0),
    sha256(event.payload) || coalesce(sha256(event.metadata), decode(repeat('00', 32), 'hex')), {event}
FROM (SELECT * FROM ledger_outbox ORDER BY id LIMIT %s) entry
LEFT JOIN LATERAL (SELECT * FROM ledger_events WHERE partition = entry.partition AND event_id = entry.event_id OFFSET 0) event ON true
ORDER BY entry.id

-- name: copy_leaves
COPY ledger_log (position, event_id, aggregate_version, kind, size, stream, audit_hash, nodes, partition) FROM STDIN (FORMAT binary)

-- name: done
DELETE FROM ledger_outbox WHERE id = ANY(%s::bigint[])

-- name: publish
INSERT INTO ledger_checkpoints (size, note, created_at) VALUES (%s, %s, clock_timestamp())
