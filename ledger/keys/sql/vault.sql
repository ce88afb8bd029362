-- name: one
SELECT {key} FROM ledger_data_keys WHERE key_id = %s

-- name: by_id
SELECT {key} FROM ledger_data_keys WHERE key_id = ANY(%b::text[])

-- name: one_live
SELECT stream, owner, {key} FROM ledger_data_keys WHERE stream = %s AND owner = %s AND erased_at IS NULL

-- name: live
SELECT key.* FROM unnest(%b::bytea[], %b::text[]) AS wanted (stream, owner), LATERAL (
    SELECT stream, owner, {key} FROM ledger_data_keys
    WHERE stream = wanted.stream AND owner = wanted.owner AND erased_at IS NULL OFFSET 0
) key

-- name: master_id
SELECT master_id FROM ledger_installation

-- name: copy
COPY ledger_data_keys (key_id, stream, aggregate_type, aggregate_id, owner, master_id, wrapped) FROM STDIN (FORMAT binary)
