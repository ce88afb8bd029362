-- name: one
SELECT {head} FROM ledger_heads WHERE stream = %s

-- name: many
SELECT {head} FROM ledger_heads WHERE stream = ANY(%b::bytea[])

-- name: lock_one
SELECT {head} FROM ledger_heads WHERE stream = %s FOR UPDATE

-- name: lock_many
SELECT {head} FROM ledger_heads WHERE stream = ANY(%b::bytea[]) ORDER BY stream FOR UPDATE

-- name: lock_unless_busy
SELECT {head} FROM ledger_heads WHERE stream = ANY(%b::bytea[]) FOR UPDATE SKIP LOCKED

-- name: claim
INSERT INTO ledger_heads AS head ({head})
SELECT stream, 'main', aggregate_type, aggregate_id, 0, %s, 0
FROM unnest(%b::bytea[], %s::text[], %s::text[]) AS wanted (stream, aggregate_type, aggregate_id)
ON CONFLICT (stream) DO UPDATE SET version = head.version
RETURNING {head}

-- name: after
SELECT {head} FROM ledger_heads
WHERE stream > %s AND fork_id = 'main' AND version > 0 AND aggregate_type = ANY(%s::text[])
ORDER BY stream LIMIT %s
