-- OFFSET 0 keeps a lateral subquery as an index lookup for each row, whatever the statistics say.
-- The log, the outbox and the heads say which partitions to look in, so a read costs the same however many there are.

-- name: by_id
SELECT {event}, log.position FROM unnest(%s::uuid[]) AS wanted (event_id)
LEFT JOIN LATERAL (SELECT position, partition FROM ledger_log WHERE event_id = wanted.event_id OFFSET 0) log ON true, LATERAL (
    SELECT * FROM ledger_events
    WHERE partition BETWEEN coalesce(log.partition, 0) AND coalesce(log.partition, 2147483647) AND event_id = wanted.event_id
    OFFSET 0
) event

-- name: positions_of
SELECT position FROM ledger_log WHERE event_id = ANY(%s::uuid[])

-- name: page_end
SELECT coalesce(max(position) + 1, %(start)s::bigint) FROM (
    SELECT position, sum(size) OVER (ORDER BY position) - size AS before FROM ledger_log
    WHERE position >= %(start)s::bigint AND position < %(start)s::bigint + %(limit)s
) page WHERE before < %(bytes)s

-- name: between
SELECT {event}, log.position FROM ledger_log log
LEFT JOIN LATERAL (SELECT * FROM ledger_events WHERE partition = log.partition AND event_id = log.event_id OFFSET 0) event ON true
WHERE log.position >= %s AND log.position < %s ORDER BY log.position

-- name: at_positions
SELECT {event}, log.position FROM ledger_log log
LEFT JOIN LATERAL (SELECT * FROM ledger_events WHERE partition = log.partition AND event_id = log.event_id OFFSET 0) event ON true
WHERE log.position = ANY(%s::bigint[]) ORDER BY log.position

-- name: in_spans
SELECT {event}, (SELECT position FROM ledger_log WHERE event_id = event.event_id)
FROM unnest(%b::bytea[], %b::int[], %b::int[]) AS span (stream, first, last),
LATERAL (SELECT first_partition, last_partition FROM ledger_heads WHERE stream = span.stream OFFSET 0) head, LATERAL (
    SELECT * FROM ledger_events WHERE partition BETWEEN head.first_partition AND head.last_partition
        AND stream = span.stream AND aggregate_version BETWEEN span.first AND span.last
    ORDER BY aggregate_version OFFSET 0
) event

-- name: facts
SELECT event.* FROM unnest(%b::bytea[], %b::int[], %b::int[]) AS span (stream, first, last),
LATERAL (SELECT first_partition, last_partition FROM ledger_heads WHERE stream = span.stream OFFSET 0) head, LATERAL (
    SELECT stream, event_type, schema_version, payload, aggregate_version, event_id::text, actor_id, occurred_at, created_at
    FROM ledger_events WHERE partition BETWEEN head.first_partition AND head.last_partition
        AND stream = span.stream AND aggregate_version BETWEEN span.first AND span.last
    ORDER BY aggregate_version OFFSET 0
) event

-- name: positions_in_spans
SELECT log.position FROM unnest(%b::bytea[], %b::int[], %b::int[]) AS span (stream, first, last), LATERAL (
    SELECT position FROM ledger_log WHERE stream = span.stream AND aggregate_version BETWEEN span.first AND span.last
    OFFSET 0
) log

-- name: positions_of_kinds
SELECT coalesce(array_agg(log.position ORDER BY log.position), '{{}}')
FROM unnest(%b::text[], %b::text[]) AS wanted (aggregate_type, event_type)
JOIN ledger_kinds kind USING (aggregate_type, event_type), LATERAL (
    SELECT position FROM ledger_log WHERE kind = kind.id AND position < %s OFFSET 0
) log

-- name: of_type
SELECT log.event_id::text FROM ledger_kinds kind JOIN ledger_log log ON log.kind = kind.id WHERE event_type = %(type)s
UNION
SELECT event_id::text FROM ledger_outbox waiting
WHERE (SELECT event_type FROM ledger_events WHERE partition = waiting.partition AND event_id = waiting.event_id) = %(type)s
