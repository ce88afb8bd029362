-- No query here joins two ranges. With stale statistics, as after an import or a restore, the planner takes a range
-- for one row and makes the join quadratic. Grouping and lookups by key cost the same whatever it believes.

-- name: next_page
-- It starts at a stored event and is short in the log too, which also has the ids of all that are archived.
SELECT first.event_id::text, least(
    (SELECT event_id FROM ledger_events WHERE event_id >= first.event_id ORDER BY event_id OFFSET %(most)s LIMIT 1),
    (SELECT event_id FROM ledger_log WHERE event_id >= first.event_id ORDER BY event_id OFFSET %(most)s LIMIT 1),
    %(end)s::uuid
)::text FROM (SELECT event_id FROM ledger_events WHERE event_id >= %(first)s::uuid ORDER BY event_id LIMIT 1) first
WHERE %(end)s::uuid IS NULL OR first.event_id < %(end)s::uuid

-- name: unsealed
SELECT event.event_id::text, unsealed.queued,
    coalesce(
        (SELECT audit_hash FROM ledger_events WHERE stream = event.stream AND aggregate_version = event.aggregate_version - 1),
        (SELECT audit_hash FROM ledger_log WHERE stream = event.stream AND aggregate_version = event.aggregate_version - 1),
        -- A fork's first event of an aggregate chains from main's stream, which is derived as in `ledger.ids`.
        (SELECT audit_hash FROM ledger_log
         WHERE position + 0 < (SELECT size FROM ledger_forks WHERE name = event.fork_id AND status <> 'wiped')
            AND aggregate_version = event.aggregate_version - 1
            AND stream = substr(sha256('main\000'::bytea || convert_to(event.aggregate_type, 'UTF8') || '\000'::bytea
                || convert_to(event.aggregate_id, 'UTF8')), 1, 16))
    ),
    (SELECT version FROM ledger_heads WHERE stream = event.stream)
FROM (
    SELECT event_id, bool_or(queued) AS queued FROM (
        SELECT event_id, false AS sealed, false AS queued FROM ledger_events
        UNION ALL SELECT event_id, true, false FROM ledger_log
        UNION ALL SELECT event_id, false, true FROM ledger_outbox
    ) seen WHERE event_id >= %(first)s::uuid AND (%(end)s::uuid IS NULL OR event_id < %(end)s::uuid)
    GROUP BY event_id HAVING NOT bool_or(sealed)
) unsealed, LATERAL (SELECT * FROM ledger_events WHERE event_id = unsealed.event_id OFFSET 0) event
ORDER BY event.event_id

-- name: outbox_without_event
SELECT event_id::text FROM ledger_outbox entry
WHERE NOT EXISTS (SELECT FROM ledger_events WHERE event_id = entry.event_id OFFSET 0) ORDER BY id LIMIT 1

-- name: heads_page_end
SELECT stream FROM ledger_heads WHERE stream > %s AND stream <= %s ORDER BY stream OFFSET %s LIMIT 1

-- name: bad_head
SELECT head.aggregate_type || ' ' || head.aggregate_id, head.version, latest.event_id::text
FROM ledger_heads head LEFT JOIN LATERAL (
    SELECT event_id, audit_hash FROM ledger_log WHERE stream = head.stream AND aggregate_version = head.version
    UNION ALL
    SELECT event_id, audit_hash FROM ledger_events WHERE stream = head.stream AND aggregate_version = head.version
    LIMIT 1
) latest ON true
WHERE head.stream > %(after)s AND head.stream <= %(last)s AND head.version > 0 AND latest.audit_hash IS DISTINCT FROM head.audit_hash
ORDER BY head.stream LIMIT 1

-- name: sealed_without_head
SELECT log.event_id::text, log.position FROM (
    SELECT stream, max(head) AS head FROM (
        SELECT stream, aggregate_version AS sealed, 0 AS head FROM ledger_log
        UNION ALL SELECT stream, 0, version FROM ledger_heads
    ) seen WHERE stream > %(after)s AND stream <= %(last)s
    GROUP BY stream HAVING max(sealed) > max(head)
) behind, LATERAL (
    SELECT event_id, position FROM ledger_log WHERE stream = behind.stream AND aggregate_version > behind.head OFFSET 0
) log ORDER BY log.position LIMIT 1
