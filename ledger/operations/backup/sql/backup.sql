-- `ours` is the tables of models, and anything whose name starts with an app's label.

-- name: tables
SELECT class.relname::text, class.relpersistence = 'u', array_agg(attname::text ORDER BY attnum)
FROM pg_class class JOIN pg_attribute ON attrelid = class.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
WHERE class.relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = current_schema())
    AND class.relkind IN ('r', 'p') AND NOT class.relispartition AND class.relname ~ %(ours)s
GROUP BY 1, 2 ORDER BY 1

-- name: attach_partition
SELECT ledger_attach_partition_v1(%(number)s::integer, ledger_new_partition_v1(%(number)s::integer)) IS NULL

-- name: functions
SELECT oid::regprocedure::text FROM pg_proc
WHERE pronamespace = (SELECT oid FROM pg_namespace WHERE nspname = current_schema()) AND proname ~ %(ours)s

-- name: sequences
SELECT sequencename::text, last_value FROM pg_sequences WHERE schemaname = current_schema() AND sequencename ~ %(ours)s

-- name: set_sequence
SELECT setval(quote_ident(%s), %s)

-- name: master_ids
SELECT master_id FROM ledger_installation UNION SELECT master_id FROM ledger_data_keys WHERE wrapped IS NOT NULL

-- name: other_sessions
SELECT count(*) FROM pg_stat_activity
WHERE datname = current_database() AND usename = session_user AND backend_type = 'client backend' AND pid <> pg_backend_pid()

-- name: first_events
SELECT event_type FROM ledger_events WHERE recorded_by <> %s LIMIT 3

-- name: cancel_backups
UPDATE ledger_jobs SET status = 'cancelled', lease = NULL, finished_at = now(), error = %s
WHERE kind = 'backup' AND status IN ('pending', 'running') RETURNING id::text

-- name: add_job
INSERT INTO ledger_jobs (id, kind, params, context, status, cursor, done, result, error, attempts, created_at)
VALUES (%s::uuid, %s, %s::jsonb, %s::jsonb, 'pending', '{}', 0, '{}', '', 0, now())

-- name: open_job
SELECT id::text FROM ledger_jobs
WHERE kind = %s AND status IN ('pending', 'running') AND (params #>> '{restored,taken_at}')::timestamptz = %s
