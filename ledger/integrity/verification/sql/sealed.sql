-- name: leaves
SELECT position, aggregate_version, kind, stream, audit_hash, nodes FROM ledger_log
WHERE position >= %s AND position < %s ORDER BY position

-- name: leaves_of
SELECT leaf.* FROM unnest(%b::bytea[], %b::int[]) AS wanted (stream, version), LATERAL (
    SELECT position, aggregate_version, kind, stream, audit_hash, nodes FROM ledger_log
    WHERE stream = wanted.stream AND aggregate_version = wanted.version OFFSET 0
) leaf WHERE leaf.position < %s

-- name: claims_place
SELECT 1 FROM ledger_events WHERE event_id = %s AND stream = %s AND aggregate_version = %s

-- name: in_place_of
SELECT event.event_id::text FROM ledger_log log JOIN ledger_events event USING (stream, aggregate_version)
WHERE log.position = %s

-- name: any_event_after
SELECT 1 FROM ledger_log log
WHERE position > %s AND EXISTS (SELECT FROM ledger_events WHERE event_id = log.event_id OFFSET 0) LIMIT 1
