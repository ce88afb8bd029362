-- name: append
ledger_append_v1(%b, %b, %b::bytea, %b, %b::integer, %b::bytea, %b::smallint)

-- name: append_with_steps
WITH appended AS MATERIALIZED (
    SELECT * FROM (SELECT {{calls}} WHERE {{condition}} OFFSET 0) answers WHERE answers IS NOT NULL
){{steps}}
SELECT * FROM appended

-- name: copy_heads
COPY ledger_heads (stream, fork_id, aggregate_type, aggregate_id, version, audit_hash, largest) FROM STDIN (FORMAT binary)

-- name: move_heads
UPDATE ledger_heads head SET version = moved.version, audit_hash = moved.audit_hash, largest = moved.largest
FROM unnest(%b::bytea[], %b::int[], %b::bytea[], %b::int[]) AS moved (stream, version, audit_hash, largest)
WHERE head.stream = moved.stream

-- name: copy_keys
COPY ledger_idempotency (key_hash, event_id, created_at, aggregate_version, given, audit_hash) FROM STDIN (FORMAT binary)

-- name: copy_events
COPY ledger_events ({columns}) FROM STDIN (FORMAT binary)

-- name: fill_outbox
INSERT INTO ledger_outbox (event_id)
SELECT encode(substr(ids, start, 16), 'hex')::uuid
FROM (SELECT %b::bytea AS ids) given, generate_series(1, length(ids), 16) AS start
