-- Each count stops at a limit, and each part reads one index.

-- name: standing
WITH ahead AS (
    SELECT later.* FROM unnest(%(kinds)b::int[]) AS wanted (kind), LATERAL (
        SELECT position FROM ledger_log
        WHERE (kind, position) >= (wanted.kind, %(position)s::bigint) AND (kind, position) < (wanted.kind + 1, 0)
        ORDER BY kind, position LIMIT %(limit)s
    ) later LIMIT %(limit)s
), next AS (
    SELECT first.* FROM unnest(%(kinds)b::int[]) AS wanted (kind), LATERAL (
        SELECT position FROM ledger_log
        WHERE (kind, position) >= (wanted.kind, %(position)s::bigint) AND (kind, position) < (wanted.kind + 1, 0)
        ORDER BY kind, position LIMIT 1
    ) first
), held AS (
    SELECT behind.position FROM ledger_deliveries delivery, LATERAL (
        SELECT position, kind FROM ledger_log
        WHERE stream = delivery.stream AND aggregate_version >= delivery.aggregate_version
        ORDER BY aggregate_version LIMIT %(limit)s
    ) behind
    WHERE subscriber_id = %(id)s AND finished_at IS NULL
        AND behind.position < %(position)s
        AND (behind.kind = ANY(%(kinds)b::int[]) OR behind.position = delivery.position)
    LIMIT %(limit)s
)
SELECT
    least((SELECT count(*) FROM ahead) + (SELECT count(*) FROM held), %(limit)s),
    (
        SELECT event_id::text FROM ledger_log
        WHERE position = least((SELECT min(position) FROM next), (SELECT min(position) FROM held))
    ),
    (SELECT count(*) FROM (SELECT FROM ledger_deliveries WHERE subscriber_id = %(id)s AND status = 'retrying' LIMIT %(limit)s) some_of),
    (SELECT count(*) FROM (SELECT FROM ledger_deliveries WHERE subscriber_id = %(id)s AND status = 'dead' LIMIT %(limit)s) some_of)
