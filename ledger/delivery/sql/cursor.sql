-- Losing one of the statements that use `lightly` to a database crash only repeats work, so they do not wait
-- for the disk.

-- name: claim
UPDATE ledger_subscribers SET lease = %(lease)s, busy_until = clock_timestamp() + %(seconds)s * interval '1s'
WHERE id = (
    SELECT id FROM ledger_subscribers
    WHERE id = %(id)s AND NOT paused AND coalesce(busy_until <= clock_timestamp(), true) FOR NO KEY UPDATE SKIP LOCKED
) AND {lightly}
RETURNING position, sending_until, careful_until, failures_in_a_row, event_types, revision, destination

-- name: move
UPDATE ledger_subscribers
SET position = %s, sending_until = %s, careful_until = %s, busy_until = clock_timestamp() + %s * interval '1s'
WHERE id = %s AND lease = %s AND position = %s AND (%s OR {lightly})
RETURNING paused OR revision <> %s

-- name: release
UPDATE ledger_subscribers SET
    lease = NULL, sending_until = NULL, busy_until = clock_timestamp() + %(rest)s * interval '1s',
    slow = coalesce(%(slow)s, slow), failures_in_a_row = %(in_a_row)s,
    delivered = delivered + %(delivered)s, failures = failures + %(failures)s,
    last_delivered_at = CASE WHEN %(delivered)s > 0 THEN now() ELSE last_delivered_at END,
    last_failed_at = CASE WHEN %(failures)s > 0 THEN now() ELSE last_failed_at END,
    last_error = CASE WHEN %(failures)s > 0 THEN %(error)s ELSE last_error END
WHERE id = %(id)s AND lease = %(lease)s AND {lightly}

-- name: window_start
SELECT min(first.position) FROM unnest(%(kinds)b::int[]) AS wanted (kind), LATERAL (
    SELECT position FROM ledger_log
    WHERE (kind, position) >= (wanted.kind, %(start)s::bigint) AND (kind, position) < (wanted.kind + 1, 0)
    ORDER BY kind, position LIMIT 1
) first

-- name: window
SELECT position, stream, size FROM (
    SELECT position, stream, size, kind FROM ledger_log WHERE position >= %(start)s AND position < %(end)s
    ORDER BY position OFFSET 0
) log
WHERE kind = ANY(%(kinds)b::int[]) AND (
    SELECT true FROM ledger_deliveries WHERE subscriber_id = %(id)s AND stream = log.stream AND finished_at IS NULL
) IS NULL
ORDER BY position LIMIT %(limit)s

-- name: enrol
INSERT INTO ledger_subscribers (id, position)
SELECT id, coalesce(start, %s) FROM unnest(%b::text[], %b::bigint[]) AS handler (id, start)
-- ON CONFLICT alone would wait for any handler that is moving its cursor.
WHERE NOT EXISTS (SELECT FROM ledger_subscribers WHERE id = handler.id) ORDER BY id
ON CONFLICT DO NOTHING

-- name: standing
SELECT id, event_types, position, slow, extract(epoch FROM busy_until - clock_timestamp())::float8, (
    SELECT extract(epoch FROM min(due_at) - clock_timestamp())::float8 FROM ledger_deliveries
    WHERE subscriber_id = subscriber.id AND due_at IS NOT NULL
)
FROM ledger_subscribers subscriber WHERE NOT paused ORDER BY id
