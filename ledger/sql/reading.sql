-- name: positions_of_types
SELECT coalesce(array_agg(position), '{}') FROM ledger_log
WHERE position >= %s AND position < %s AND kind + 0 IN (SELECT id FROM ledger_kinds WHERE event_type = ANY(%s::text[]))

-- name: erased_streams
SELECT stream FROM ledger_data_keys WHERE erased_at IS NOT NULL AND stream = ANY(%b::bytea[])
