-- name: page_end
SELECT event_id::text FROM (
    SELECT event_id FROM ledger_events WHERE event_id > %s::uuid ORDER BY event_id OFFSET %s LIMIT 1
) last

-- name: unsealed
SELECT event.event_id::text,
    event.event_id IN (SELECT event_id FROM ledger_outbox WHERE event_id > %(after)s::uuid AND event_id <= %(last)s::uuid),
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
FROM ledger_events event
WHERE event.event_id > %(after)s::uuid AND event.event_id <= %(last)s::uuid
    AND NOT EXISTS (SELECT FROM ledger_log WHERE event_id = event.event_id AND event_id > %(after)s::uuid AND event_id <= %(last)s::uuid)
ORDER BY event.event_id

-- name: outbox_without_event
SELECT event_id::text FROM ledger_outbox entry
WHERE NOT EXISTS (SELECT FROM ledger_events WHERE event_id = entry.event_id) ORDER BY id LIMIT 1

-- name: heads_page_end
SELECT stream FROM ledger_heads WHERE stream > %s ORDER BY stream OFFSET %s LIMIT 1

-- name: bad_head
SELECT head.aggregate_type || ' ' || head.aggregate_id, head.version, latest.event_id::text
FROM ledger_heads head LEFT JOIN LATERAL (
    SELECT event_id, audit_hash FROM ledger_log WHERE stream = head.stream AND aggregate_version = head.version
    UNION ALL
    SELECT event_id, audit_hash FROM ledger_events WHERE stream = head.stream AND aggregate_version = head.version
    LIMIT 1
) latest ON true
WHERE head.stream > %(after)s AND head.stream <= %(last)s AND head.version > 0 AND latest.audit_hash IS DISTINCT FROM head.audit_hash
LIMIT 1

-- name: sealed_without_head
SELECT log.event_id::text, log.position FROM ledger_log log
LEFT JOIN ledger_heads head ON head.stream = log.stream AND head.stream > %(after)s AND head.stream <= %(last)s
WHERE log.stream > %(after)s AND log.stream <= %(last)s AND log.aggregate_version > coalesce(head.version, 0)
ORDER BY log.position + 0 LIMIT 1
