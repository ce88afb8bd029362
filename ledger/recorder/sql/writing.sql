-- name: append
ledger_append_v1(%b, %b, %b::bytea, %b, %b::integer, %b::bytea, %b::smallint)

-- name: copy_events
-- The table's trigger moves the heads and fills the outbox.
COPY ledger_events ({columns}) FROM STDIN (FORMAT binary)

-- name: copy_keys
COPY ledger_idempotency (key_hash, event_id, given) FROM STDIN (FORMAT binary)
