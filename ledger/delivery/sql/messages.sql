-- name: erased
SELECT true FROM unnest(string_to_array(%s, ',')) AS wanted (key_id)
WHERE (SELECT wrapped IS NULL FROM ledger_data_keys WHERE key_id = wanted.key_id) LIMIT 1
