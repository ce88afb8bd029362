-- name: standing
SELECT rolsuper OR pg_has_role(oid, (SELECT relowner FROM pg_class WHERE oid = 'ledger_events'::regclass), 'MEMBER')
FROM pg_roles WHERE rolname = %s

-- name: protected
-- What each table's triggers refuse. In tgtype, 16 is UPDATE and 8 is DELETE.
SELECT relname::text, concat_ws(', ', CASE WHEN bool_or(tgtype & 16 > 0) THEN 'UPDATE' END, CASE WHEN bool_or(tgtype & 8 > 0) THEN 'DELETE' END)
FROM pg_trigger JOIN pg_class ON pg_class.oid = tgrelid
WHERE tgfoid = 'ledger_refuse_change'::regproc GROUP BY relname ORDER BY relname

-- name: grant
GRANT USAGE ON SCHEMA public, pgmq TO {role};
GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public, pgmq TO {role};
GRANT USAGE, SELECT ON ALL SEQUENCES IN SCHEMA public, pgmq TO {role};
GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA public, pgmq TO {role};

-- name: revoke
REVOKE {rights} ON {table} FROM {role};
