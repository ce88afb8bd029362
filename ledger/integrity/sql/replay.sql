-- name: scope
SELECT count(*) FILTER (WHERE aggregate_type = ANY(%s::text[])), coalesce(sum(version), 0) FROM ledger_heads
WHERE fork_id = 'main' AND version > 0 AND aggregate_type = ANY(%s::text[])

-- name: chains
SELECT {head} FROM ledger_heads
WHERE stream > %s AND stream <= %s AND fork_id = 'main' AND version > 0 AND aggregate_type = ANY(%s::text[])
ORDER BY stream LIMIT %s

-- name: nth_id
SELECT id FROM {{table}} WHERE id >= %s ORDER BY id OFFSET %s LIMIT 1

-- name: strays
-- It derives each stream as `ledger.formats.ids` does. Those that it gives are looked at again, under their locks.
SELECT id FROM {{table}} WHERE id >= %(first)s AND (%(end)s::text IS NULL OR id < %(end)s::text) AND NOT EXISTS (
    SELECT FROM ledger_heads WHERE version > 0 AND stream = substr(
        sha256('main\000'::bytea || convert_to(%(type)s::text, 'UTF8') || '\000'::bytea || convert_to(id, 'UTF8')), 1, 16
    ) OFFSET 0
) ORDER BY id LIMIT %(most)s
