-- name: append
ledger_append_v2(%b, %b, %b::bytea, %b, %b::integer, %b::bytea, %b::smallint)

-- name: append_with_steps
WITH appended AS MATERIALIZED (
    SELECT * FROM (SELECT {{calls}} WHERE {{condition}} OFFSET 0) answers WHERE answers IS NOT NULL
){{steps}}
SELECT * FROM appended

-- name: copy_events
-- The table's trigger moves the heads and fills the outbox.
COPY ledger_events ({columns}) FROM STDIN (FORMAT binary)

-- name: copy_keys
COPY ledger_idempotency (key_hash, event_id, given) FROM STDIN (FORMAT binary)
