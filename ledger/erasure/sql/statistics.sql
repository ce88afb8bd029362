-- name: columns
-- Those of a table's columns that still gather statistics, or have some.
SELECT attname::text, format_type(atttypid, atttypmod) || coalesce(' COLLATE ' || nullif(attcollation, 0)::regcollation, ''), sampled
FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid, LATERAL (
    SELECT EXISTS (
        SELECT FROM pg_stats stats WHERE (schemaname, tablename, stats.attname) = (current_schema(), relname, pg_attribute.attname)
    ) AS sampled
) found
WHERE attrelid = to_regclass(quote_ident(%s)) AND attname = ANY(%s::text[]) AND (sampled OR attstattarget IS DISTINCT FROM 0)

-- name: expressions
-- An index gathers statistics of its own on each expression.
SELECT indexrelid::regclass::text, expression.attnum FROM pg_index
JOIN pg_attribute expression ON expression.attrelid = indexrelid AND indkey[expression.attnum - 1] = 0
WHERE indrelid = to_regclass(quote_ident(%s)) AND expression.attstattarget IS DISTINCT FROM 0 AND EXISTS (
    SELECT FROM pg_depend JOIN pg_attribute used ON (used.attrelid, used.attnum) = (refobjid, refobjsubid)
    WHERE classid = 'pg_class'::regclass AND objid = indexrelid AND used.attname = ANY(%s::text[])
)
