-- name: hold
INSERT INTO ledger_deliveries (
    id, subscriber_id, position, stream, event_id, event_type, aggregate_type, aggregate_id, aggregate_version,
    status, attempts, due_at
)
SELECT %s, %s, position, stream, event_id, event_type, kind.aggregate_type, aggregate_id, aggregate_version,
    'waiting', %s, clock_timestamp()
FROM ledger_log log JOIN ledger_kinds kind ON kind.id = log.kind JOIN ledger_heads USING (stream) WHERE position = %s

-- name: due
SELECT id::text, position, stream, aggregate_version, status, attempts,
    CASE WHEN attempt_lease IS NULL THEN last_error ELSE %s END
FROM ledger_deliveries WHERE subscriber_id = %s AND due_at <= now() ORDER BY due_at LIMIT %s

-- name: schedule
UPDATE ledger_deliveries
SET attempts = %s, status = %s, last_error = %s, attempt_lease = %s, due_at = clock_timestamp() + %s * interval '1s'
WHERE id = %s

-- name: bury
UPDATE ledger_deliveries SET status = 'dead', last_error = %s, attempt_lease = NULL, due_at = NULL, dead_at = now()
WHERE id = %s

-- name: finish
UPDATE ledger_deliveries SET status = %s, due_at = NULL, finished_at = now(), last_error = %s, attempt_lease = NULL
WHERE id = %s

-- name: forget
DELETE FROM ledger_deliveries WHERE id = %s

-- name: next_in_line
SELECT position FROM (
    SELECT position, kind, aggregate_version FROM ledger_log WHERE stream = %s AND aggregate_version > %s
    ORDER BY aggregate_version OFFSET 0
) later WHERE kind = ANY(%b::int[]) ORDER BY aggregate_version LIMIT 1
