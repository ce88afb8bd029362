-- name: newest
-- The row comparisons tie each lookup to the index on kind and position, however rare the kind is.
SELECT position FROM unnest(%(kinds)s::int[]) AS wanted (kind), LATERAL (
    SELECT position FROM ledger_log
    WHERE (kind, position) < (wanted.kind, %(before)s::bigint) AND (kind, position) >= (wanted.kind, 0)
    ORDER BY kind DESC, position DESC LIMIT %(rows)s
) newest ORDER BY position DESC LIMIT %(rows)s
