-- name: one
SELECT {key} FROM ledger_data_keys WHERE key_id = %s

-- name: by_id
SELECT {key} FROM ledger_data_keys WHERE key_id = ANY(%b::text[])

-- name: live
SELECT stream, owner, key_id, master_id, wrapped FROM ledger_data_keys WHERE stream = %s AND owner = %s AND erased_at IS NULL

-- name: master_id
SELECT master_id FROM ledger_installation

-- name: copy
COPY ledger_data_keys (key_id, stream, aggregate_type, aggregate_id, owner, master_id, wrapped) FROM STDIN (FORMAT binary)

-- name: insert
INSERT INTO ledger_data_keys (key_id, stream, aggregate_type, aggregate_id, owner, master_id, wrapped)
SELECT %s, %b, %s, %s, %s, %s, %b FROM appended
