-- name: one
SELECT {head} FROM ledger_heads WHERE stream = %s

-- name: many
SELECT {head} FROM ledger_heads WHERE stream = ANY(%b::bytea[])

-- name: lock_unless_busy
SELECT {head} FROM ledger_heads WHERE stream = ANY(%b::bytea[]) FOR UPDATE SKIP LOCKED

-- name: claim
INSERT INTO ledger_heads AS head ({head})
SELECT stream, 'main', aggregate_type, aggregate_id, 0, %s, 0
FROM unnest(%b::bytea[], %s::text[], %s::text[]) AS wanted (stream, aggregate_type, aggregate_id)
ON CONFLICT (stream) DO UPDATE SET version = head.version
RETURNING {head}

-- name: look_up
SELECT found.* FROM (SELECT DISTINCT stream FROM ledger_lookups WHERE key = {{keys}}) entry,
LATERAL (SELECT {head} FROM ledger_heads WHERE stream = entry.stream OFFSET 0) found

-- name: after
SELECT {head} FROM ledger_heads
WHERE stream > %s AND fork_id = 'main' AND version > 0 AND aggregate_type = ANY(%s::text[])
ORDER BY stream LIMIT %s

-- name: inherited
SELECT base.aggregate_version, base.audit_hash, (SELECT largest FROM ledger_heads WHERE stream = wanted.stream)
FROM unnest(%b::text[], %b::bytea[]) WITH ORDINALITY AS wanted (fork_id, stream, place)
JOIN ledger_forks fork ON fork.name = wanted.fork_id AND fork.status = 'open'
LEFT JOIN LATERAL (
    SELECT aggregate_version, audit_hash FROM ledger_log WHERE stream = wanted.stream AND position + 0 < fork.size
    ORDER BY aggregate_version DESC LIMIT 1
) base ON true
ORDER BY wanted.place

-- name: open_forks
SELECT name FROM ledger_forks WHERE name = ANY(%b::text[]) AND status = 'open'

-- name: left_main_at
SELECT left_main_at FROM ledger_forks WHERE name = %s AND status = 'open'

-- name: fork_ids
SELECT id::text FROM ledger_forks WHERE name = ANY(%b::text[]) AND status <> 'wiped' ORDER BY id

-- name: drop_if_empty
DELETE FROM ledger_heads WHERE stream = %s AND version = 0
