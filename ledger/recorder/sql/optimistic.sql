-- name: read
SELECT head.version, key.owner, key.key_id, key.master_id, key.wrapped, state.*
FROM ledger_heads head
LEFT JOIN LATERAL ({row} OFFSET 0) state ON true
LEFT JOIN LATERAL (
    SELECT * FROM ledger_data_keys
    WHERE stream = head.stream AND owner = ANY(ARRAY['', %s, %s, {author}]) AND erased_at IS NULL OFFSET 0
) key ON true
WHERE head.stream = %s

-- name: unchanged
-- CASE keeps the order of the locks: the head, its row, the guards. Erasure and replay change a row and not its head.
CASE
    WHEN coalesce((SELECT version FROM ledger_heads WHERE stream = %b FOR UPDATE), 0) <> %s::integer THEN false
    WHEN EXISTS ({row}) THEN %s = (
        SELECT string_agg(coalesce(key_id, master_id, ''), ' ')
        FROM ledger_guarded_read_v1(%s::int[], %b::bytea[], %b::bytea[], %b::text[])
    )
END
