-- name: notify
SELECT pg_notify('modledger_events', %s) IS NULL

-- name: listen
LISTEN modledger_events

-- name: of_types
-- The row comparisons tie each lookup to the index on kind and position.
SELECT position, size FROM ledger_kinds wanted, LATERAL (
    SELECT position, size FROM ledger_log
    WHERE (kind, position) >= (wanted.id, %(start)s::bigint) AND (kind, position) < (wanted.id, %(end)s::bigint)
    ORDER BY kind, position LIMIT %(rows)s
) entry WHERE wanted.event_type = ANY(%(types)s::text[]) ORDER BY position LIMIT %(rows)s

-- name: of_streams
SELECT position, size FROM unnest(%(streams)b::bytea[]) AS wanted (stream), LATERAL (
    SELECT position, size FROM ledger_log WHERE stream = wanted.stream OFFSET 0
) entry WHERE position >= %(start)s AND position < %(end)s ORDER BY position LIMIT %(rows)s
