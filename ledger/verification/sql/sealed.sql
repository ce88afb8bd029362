-- name: leaves
SELECT log.position, log.aggregate_version, log.kind, log.stream, log.audit_hash, log.nodes, before.position, before.audit_hash
FROM ledger_log log LEFT JOIN LATERAL (
    SELECT position, audit_hash FROM ledger_log
    WHERE log.aggregate_version > 1 AND stream = log.stream AND aggregate_version = log.aggregate_version - 1 LIMIT 1
) before ON true
WHERE log.position >= %s AND log.position < %s ORDER BY log.position

-- name: claims_place
SELECT 1 FROM ledger_events WHERE event_id = %s AND stream = %s AND aggregate_version = %s

-- name: in_place_of
SELECT event.event_id::text FROM ledger_log log JOIN ledger_events event USING (stream, aggregate_version)
WHERE log.position = %s

-- name: any_event_after
SELECT 1 FROM ledger_log log JOIN ledger_events USING (event_id) WHERE log.position > %s LIMIT 1
