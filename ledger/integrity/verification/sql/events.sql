-- name: keys
SELECT key_id, master_id, wrapped, erased_by FROM ledger_data_keys WHERE key_id = ANY(%b::text[])
