-- name: listed
SELECT number, name::text, is_open, coalesce(pg_total_relation_size(name), 0), coalesce(removed.events, 0)
FROM ledger_partitions_v1() LEFT JOIN ledger_removals removed ON removed.partition = number ORDER BY number

-- name: count
SELECT count(*) FROM (SELECT FROM ledger_events WHERE partition = %s LIMIT %s) found

-- name: close
SELECT ledger_close_partition_v1(%s::integer, %s) IS NULL

-- name: compact
SELECT ledger_compact_partition_v1(%s::integer, %s) IS NULL

-- name: views
SELECT DISTINCT ev_class::regclass::text FROM pg_depend JOIN pg_rewrite ON pg_rewrite.oid = objid
WHERE classid = 'pg_rewrite'::regclass AND refobjid = 'ledger_events'::regclass ORDER BY 1
