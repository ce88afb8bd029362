-- name: latest_posts
SELECT latest.stream, latest.position FROM ledger_kinds kind, LATERAL (
    SELECT stream, position FROM ledger_log
    WHERE (kind, position) >= (kind.id, 0) AND (kind, position) <= (kind.id, %(position)s::bigint)
    ORDER BY kind DESC, position DESC LIMIT %(limit)s
) latest
WHERE kind.event_type = ANY(%(types)b::text[]) ORDER BY latest.position DESC LIMIT %(limit)s
